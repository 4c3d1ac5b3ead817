"""Puts the library and the command in a wheel, and their Rust source in a source distribution.

SIDELOG_NATIVE names a folder with both, already built. Without it, Cargo builds them for this machine, unless
SIDELOG_COMMAND names a build of the command to take.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

LIBRARY = {"win32": "sidelog.dll", "darwin": "libsidelog.dylib"}.get(sys.platform, "libsidelog.so")
COMMAND = "sidelog.exe" if sys.platform == "win32" else "sidelog"
LICENCES = ("LICENSE-APACHE", "LICENSE-MIT")
# Cargo refuses a workspace that lacks a member or a target that a manifest names, even one that it will not build.
RUST_SOURCE = (".cargo", "Cargo.toml", "Cargo.lock", "README.md", "build.rs", "src", "crates", "benches/speed")


class NativeHook(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name == "sdist":
            for name in (*RUST_SOURCE, *LICENCES):
                build_data["force_include"][str(self.workspace / name)] = f"rust/{name}"
            return

        for file in self.native_files():
            if file.name in ("sidelog", "sidelog.exe"):
                # The installer puts the program itself on PATH, so no Python stands between it and its signals.
                build_data["shared_scripts"][str(file)] = file.name
            else:
                build_data["force_include"][str(file)] = f"sidelog/{file.name}"
        for name in LICENCES:
            build_data["extra_metadata"][str(self.workspace / name)] = name
        # Neither file links against Python, so one wheel serves every interpreter on the platform.
        # Only auditwheel can tell whether it also serves other Linux systems.
        platform = next(tag for tag in platform_tags() if not tag.startswith(("manylinux", "musllinux")))
        build_data["tag"] = f"py3-none-{platform}"
        build_data["pure_python"] = False

    @property
    def workspace(self) -> Path:
        """The Cargo workspace: a folder of a source distribution, or else the checkout."""
        root = Path(self.root)
        return root / "rust" if (root / "PKG-INFO").exists() else root.parents[1]

    def native_files(self) -> list[Path]:
        """The library, the command, and any licences that come with them."""
        if folder := os.environ.get("SIDELOG_NATIVE"):
            return list(Path(folder).iterdir())
        library = self.build("plugin", LIBRARY)
        if command := os.environ.get("SIDELOG_COMMAND"):
            if Path(command).name != COMMAND or not Path(command).is_absolute():
                raise RuntimeError(f"SIDELOG_COMMAND is {command}; it must be the absolute path of a file {COMMAND}")
            return [library, Path(command)]
        return [library, self.build("command", COMMAND)]

    def build(self, alias: str, file: str) -> Path:
        """Runs an alias of .cargo/config.toml, and returns the file that it has built."""
        if shutil.which("cargo") is None:
            raise RuntimeError("building sidelog needs Rust, and `cargo` is not on PATH; see https://rustup.rs")
        subprocess.run(["cargo", alias, "--locked"], cwd=self.workspace, check=True)
        return self.workspace / "target" / alias / "release" / file
