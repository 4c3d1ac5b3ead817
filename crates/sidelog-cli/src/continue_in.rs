//! `sidelog continue`.

/// Carry a session on in another coding agent
#[derive(clap::Args)]
pub struct Continue {}

impl Continue {
    pub fn run(
        &self,
        _: &sidelog_loader::Plugin,
        _: &mut impl std::io::Write,
        _: &mut std::process::ExitCode,
    ) -> anyhow::Result<()> {
        anyhow::bail!("not built yet")
    }
}
