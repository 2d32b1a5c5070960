"""Looks a job's template up. Templates are not watched, since a job reads its own only as it starts."""

from trainyard.api.template import PinnedTemplate
from trainyard.cluster.client import TEMPLATES, ApiError, Client


async def look_up(client: Client, name: str, *namespaces: str) -> PinnedTemplate | str:
    """Return the template from the first of these namespaces that has it, or else why there is none."""
    places = list(dict.fromkeys(namespaces))
    for namespace in places:
        try:
            return PinnedTemplate.of(await client.request("GET", TEMPLATES.path(namespace, name)))
        except ApiError as error:
            if error.code == 403:
                return f"The operator may not read the template {namespace}/{name}. Ask the admin to upgrade the chart."
            if error.code != 404:
                raise
            if f'"{name}"' not in error.message:
                return "The CRD of TrainingTemplates is not installed. Ask the admin to apply the folder crds."
    return f"There is no template {name} in the namespace {' or '.join(places)}. The job starts once there is."
