import asyncio
import os
import sys
from pathlib import Path

from trainyard_agent import JobError, report_failure
from trainyard_agent.in_rank import status_file
from trainyard_submitter.attempt import Attempt
from trainyard_submitter.causes import Failure
from trainyard_submitter.jobs_api import JobsApi
from trainyard_submitter.options import Options
from trainyard_submitter.submission import Submission


async def run(options: Options) -> int:
    async with JobsApi(options.address, options.credentials, options.insecure) as api:
        return await Attempt(api, Submission(options, os.environ), Path(os.environ[status_file.FOLDER_VARIABLE])).run()


def main() -> int:
    try:
        return asyncio.run(run(Options.parse(sys.argv[1:])))
    except Failure as failure:
        report_failure(JobError(failure.reason, failure.message, failure.retry))
        print(f"{failure.reason}: {failure.message}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
