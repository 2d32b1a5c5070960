"""Converting a RayJob's runtimeEnvYAML."""

import re

import yaml

from trainyard.api.model import Json
from trainyard.client.importing.fields import Field
from trainyard.client.importing.programs import escaped
from trainyard.client.manifests import yaml_text


def read(text: Field) -> Json:
    """Return the spec's fields `env` and `pip` for the environment."""
    environment = text.parsed_as(_parsed(text))
    environment["working_dir"].drop("give the code in code.files, code.configMap or code.uri (an archive on S3)")
    environment["py_modules"].drop("put them in code, or install them with pip")
    environment["conda"].drop("list the packages in pip, or build them into the image")
    env = [{"name": name, "value": value} for name, value in _variables(environment["env_vars"]).items()]
    return {"env": env, "pip": _requirements(environment["pip"]) + _requirements(environment["uv"])}


def _parsed(field: Field) -> object:
    """Parse the YAML as Ray does, for which 1e-3 is text."""
    text = field.peek(str) or ""
    try:
        yaml_text.compose(text)
        return yaml.safe_load(text)
    except (yaml.YAMLError, AttributeError, LookupError, TypeError):  # PyYAML raises the others on a misused tag
        raise ValueError(f"{field.path} is not valid YAML") from None
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{field.path}: {error}") from None


def _variables(variables: Field) -> dict[str, str]:
    found = {}
    for name, field in variables.entries().items():
        value = field.text() or ""
        if "${" in value:
            field.drop("Ray fills in ${NAME} on the node: set it in env, where $(NAME) is an earlier entry")
        else:
            found[name] = escaped(value)
    return found


def _requirements(packages: Field) -> list[str]:
    if isinstance(packages.value, dict):
        packages = packages["packages"]
    if isinstance(packages.value, str):
        return [f"-r {packages.text()}"]
    found = []
    for field in packages.items():
        line = field.required().text() or ""
        if re.search(r"://[^/ ]*:[^/ ]*@", line):
            field.drop("a spec must not hold a password: set PIP_INDEX_URL from a Secret in env")
        else:
            found.append(line.replace("${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/", ""))
    return found
