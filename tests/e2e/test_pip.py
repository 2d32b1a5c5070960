"""Requirements are installed with no rights to the image. Pods reach no index, so wheels come with the job."""

import base64
import io
import zipfile

from tests.e2e.job import script


def wheel(name, version, text, requires=()):
    content, info = io.BytesIO(), f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(f"{name}_home/{name}.py" if requires else f"{name}.py", text)
        archive.writestr(f"{name}.pth", f"{name}_home")  # as an editable install is found
        archive.writestr(f"{info}/METADATA", "\n".join(metadata + [f"Requires-Dist: {other}" for other in requires]))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return {f"{name}-{version}-py3-none-any.whl": base64.b64encode(content.getvalue()).decode()}


def wheel_file(folder, *arguments):
    """Write a wheel into the folder, and return its name."""
    [(name, content)] = wheel(*arguments).items()
    (folder / name).write_bytes(base64.b64decode(content))
    return name


def wheels(cluster, namespace):
    """Return the part of a spec that mounts a wheel that needs the image's torch, and a newer six, at /wheels."""
    files = wheel("greeting", "1.0", "WORD = 'hello'", ["torch"]) | wheel("six", "99.0", "__version__ = '99.0'")
    config_map = {"metadata": {"name": "wheels"}, "binaryData": files}
    cluster.send("POST", f"/api/v1/namespaces/{namespace}/configmaps", config_map)
    return {"volumes": [{"configMap": "wheels", "mountPath": "/wheels"}]}


def test_requirements_are_installed_once_over_a_read_only_image(apply, cluster, namespace):
    spec = script("""
        import os, sys, greeting, six
        print(greeting.WORD, six.__version__)
        sys.exit(os.environ["TRAINYARD_ATTEMPT"] == "1")
    """)
    spec["code"]["files"]["requirements.txt"] = "six>=99\n"
    pip = ["--no-index", "--find-links /wheels", "greeting == 1.0", "-r requirements.txt"]
    job = apply(**spec, **wheels(cluster, namespace), pip=pip, image=None, restart={"preload": ["greeting"]})
    failing = apply("failing", **script("pass"), pip=["--no-index", "no-such-thing==1"])

    assert job.succeeds()["attempt"] == 2
    assert (job.log().count("hello 99.0"), job.log().count("Successfully installed")) == (2, 1)
    status = failing.fails()
    assert (status["reason"], status["attempt"]) == ("PipFailed", 1)
    assert "No matching distribution found for no-such-thing==1" in status["message"]
