"""Build the sdist, and the wheel from it; check what they hold, and use them outside the checkout."""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
IN_SDIST = (
    *("fastlin/", "src_ext/", "tests/", "docs/", "examples/", "benchmarks/"),
    *("LICENSE", "README.md", "pyproject.toml", "run", "setup.py"),
)
INSTALL = ("-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile")


def main():
    parser = argparse.ArgumentParser("./run package", description=__doc__)
    parser.add_argument(
        "--all", action="store_true", help="also use the sdist and a git URL, and run the README"
    )
    everything = parser.parse_args().all
    with tempfile.TemporaryDirectory(prefix="fastlin-package-") as name:
        scratch, sources = Path(name), source_files()
        python = new_environment(scratch / "builder")
        sdist, wheel = build(python, sources, scratch)
        with tarfile.open(sdist) as archive:
            in_sdist = {path.partition("/")[2] for path in archive.getnames()}
        with zipfile.ZipFile(wheel) as archive:
            in_wheel = set(archive.namelist())
        if faults := sdist_faults(sources, in_sdist) + wheel_faults(sources, in_wheel):
            sys.exit("\n".join(faults))
        routes = {"wheel": wheel}
        if everything:
            routes |= {"sdist": sdist, "git URL": f"git+{ROOT.as_uri()}"}
        for route, target in routes.items():
            print(f"Installing from the {route}.", flush=True)
            use(target, scratch / "user", with_readme=everything)
    print(f"Ran the main job{' and the README' * everything} from: {', '.join(routes)}.")


def source_files():
    """The project's own files, committed or not, without what a build leaves behind."""
    if not (ROOT / ".git").exists():
        sys.exit("./run package needs a git checkout, to tell the sources from what a build leaves behind.")
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.check_output(command, cwd=ROOT, encoding="utf-8").split("\0")
    return {path for path in listed if (ROOT / path).is_file()}


def build(python, sources, scratch):
    """From a copy, since an old egg-info folder would put files into the sdist that MANIFEST.in lacks."""
    print("Building the sdist, and the wheel from it.", flush=True)
    for path in sources:
        (scratch / "source" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, scratch / "source" / path)
    call(python, *INSTALL, "build", cwd=scratch)
    call(python, "-m", "build", "--outdir", "dist", "source", cwd=scratch)
    (sdist,), (wheel,) = scratch.glob("dist/*.tar.gz"), scratch.glob("dist/*.whl")
    return sdist, wheel


def sdist_faults(sources, shipped):
    lacking = [f"The sdist lacks {path}." for path in sorted(sources - shipped) if path.startswith(IN_SDIST)]
    built = [path for path in sorted(shipped) if path.endswith((".so", ".pyd", ".pyc"))]
    return lacking + [f"The sdist holds {path}, which is built." for path in built]


def wheel_faults(sources, shipped):
    """Every file of the package ships, whatever its type, and each extension comes built and with a stub."""
    built = {path.partition(".")[0] for path in shipped if path.endswith((".so", ".pyd"))}
    needed = {path for path in sources if path.startswith("fastlin/")}
    needed |= {"fastlin/py.typed", *(f"{module}.pyi" for module in built)}
    unbuilt = {Path(p).stem for p in sources if Path(p).match("src_ext/*.pyx")} - {
        Path(m).name for m in built
    }
    lacking = sorted(needed - shipped) + [f"a build of {name}.pyx" for name in sorted(unbuilt)]
    stray = [path for path in sorted(shipped) if not path.startswith(("fastlin/", "fastlin-"))]
    return [f"The wheel lacks {what}." for what in lacking] + [f"The wheel holds {path}." for path in stray]


def use(target, folder, with_readme):
    python = new_environment(folder / "environment")
    call(python, *INSTALL, target, cwd=folder)
    shutil.copy(Path(__file__).with_name("main_job.py"), folder)
    call(python, "-I", "-W", "error", "main_job.py", cwd=folder)
    if with_readme:
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        call(python, *INSTALL, *project["optional-dependencies"]["files"], cwd=folder)
        run_readme(python, folder)
    shutil.rmtree(folder)


def run_readme(python, folder):
    """Its Python blocks as one script, with an empty kernel cache, and then its commands."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    blocks, commands = (
        re.findall(r"(?ms)^```python\n(.*?)^```", readme),
        re.findall(r"(?m)^fastlin (\w+ [^#\n]*\.csv.*)", readme),
    )
    assert blocks and commands
    (folder / "readme.py").write_text("\n".join(blocks), encoding="utf-8")
    call(python, "-I", "-W", "error", "readme.py", cwd=folder, FASTLIN_CACHE_DIR=str(folder / "cache"))
    for arguments in commands:
        call(python.with_name("fastlin"), *shlex.split(arguments), cwd=folder)


def new_environment(folder):
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    return folder / ("Scripts" if os.name == "nt" else "bin") / "python"


def call(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        sys.exit(f"{done.stdout.decode(errors='replace')}\nThis failed: {' '.join(map(str, command))}")


if __name__ == "__main__":
    main()
