//! The Python and Node packages, each timed from its own language, and the cockpit's page in a browser.

use std::process::Command;

use sidelog_testkit::bench::heading;
use sidelog_testkit::{file_of, library_path, output_of, root};

use crate::logs::{self, CHUNKY, SETTLED};

pub fn run() {
    heading("From Python, Node and a browser");
    let [settled, chunky] = [SETTLED, CHUNKY].map(|log| file_of(logs::text(log)));
    let command = |program: &str, folder: &str| {
        let mut command = Command::new(program);
        command.current_dir(root().join(folder)).env("SIDELOG_LIBRARY", library_path());
        command
    };
    let python_path = root().join("bindings/python/src");
    print!(
        "{}",
        output_of(
            command("python3", "benches/python")
                .env("PYTHONPATH", &python_path)
                .arg("speed.py")
                .args([&settled, &chunky])
        )
    );
    let tools = root().join("target/bench-python");
    output_of(command("python3", ".").args(["-m", "venv"]).arg(&tools));
    let python = || command(&tools.join("bin/python").to_string_lossy(), "benches/python");
    output_of(python().args([
        "-m",
        "pip",
        "install",
        "--constraint",
        "../../bindings/python/requirements-dev.txt",
        "openai",
        "redis",
    ]));
    print!("{}", output_of(python().env("PYTHONPATH", &python_path).arg("tap.py")));

    output_of(command("npm", "bindings/node").arg("ci"));
    let wasm = output_of(&mut command(&root().join(".ci/wasm").to_string_lossy(), "."));
    output_of(command("npm", "bindings/node").args(["run", "build"]).env("SIDELOG_WASM", wasm.trim_end()));
    print!("{}", output_of(command("node", "benches/node").arg("binding.mjs").args([&settled, &chunky])));
    output_of(command("npm", "tests/tap").args(["ci", "--ignore-scripts"]));
    print!("{}", output_of(command("node", "benches/node").args(["--expose-gc", "tap.mjs"])));
    print!("{}", output_of(command("node", "benches/node").arg("web.mjs")));

    output_of(command("npm", "examples/cockpit").arg("ci"));
    output_of(command("npm", "examples/cockpit").args(["run", "build"]));
    print!("{}", output_of(command("npm", "examples/cockpit").args(["run", "--silent", "bench"])));
}
