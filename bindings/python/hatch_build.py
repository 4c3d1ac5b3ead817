"""Builds the library with `cargo plugin` and puts it in the wheel."""

import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilderConfig


class LibraryHook(BuildHookInterface[WheelBuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if shutil.which("cargo") is None:
            raise RuntimeError("building sidelog needs Rust, and `cargo` is not on PATH; see https://rustup.rs")
        repository = Path(self.root).parents[1]
        subprocess.run(["cargo", "plugin", "--locked"], cwd=repository, check=True)

        build_data["force_include"][str(repository / "target/plugin/release/libsidelog.so")] = "sidelog/libsidelog.so"
        for licence in repository.glob("LICENSE-*"):
            build_data["extra_metadata"][str(licence)] = licence.name
        # The library does not link against Python, so one wheel serves every interpreter on the platform.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
        build_data["pure_python"] = False
