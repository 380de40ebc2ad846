//! MCP over Streamable HTTP.

pub async fn serve(
    _: &std::sync::Arc<arcane_core::Arcane>,
    _: &crate::settings::Settings,
) -> anyhow::Result<()> {
    anyhow::bail!("HTTP is not available yet")
}
