"""Puts the library in a wheel, and its Rust source in a source distribution."""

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
LICENCES = ("LICENSE-APACHE", "LICENSE-MIT")
# Cargo refuses a workspace that lacks a member or a target that a manifest names, even one that it will not build.
RUST_SOURCE = (".cargo", "Cargo.toml", "Cargo.lock", "README.md", "build.rs", "src", "crates", "benches/speed")


class LibraryHook(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name == "sdist":
            for name in (*RUST_SOURCE, *LICENCES):
                build_data["force_include"][str(self.workspace / name)] = f"rust/{name}"
            return

        for file in self.library_files():
            build_data["force_include"][str(file)] = f"sidelog/{file.name}"
        for name in LICENCES:
            build_data["extra_metadata"][str(self.workspace / name)] = name
        # The library does not link against Python, so one wheel serves every interpreter on the platform.
        # Only auditwheel can tell whether it also serves other Linux systems.
        platform = next(tag for tag in platform_tags() if not tag.startswith(("manylinux", "musllinux")))
        build_data["tag"] = f"py3-none-{platform}"
        build_data["pure_python"] = False

    @property
    def workspace(self) -> Path:
        """The Cargo workspace: a folder of a source distribution, or else the checkout."""
        root = Path(self.root)
        return root / "rust" if (root / "PKG-INFO").exists() else root.parents[1]

    def library_files(self) -> list[Path]:
        """What is in the folder SIDELOG_NATIVE, or else a new build for this machine."""
        if prebuilt := os.environ.get("SIDELOG_NATIVE"):
            return list(Path(prebuilt).iterdir())
        if shutil.which("cargo") is None:
            raise RuntimeError("building sidelog needs Rust, and `cargo` is not on PATH; see https://rustup.rs")
        subprocess.run(["cargo", "plugin", "--locked"], cwd=self.workspace, check=True)
        return [self.workspace / "target/plugin/release" / LIBRARY]
