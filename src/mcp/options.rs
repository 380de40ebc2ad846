//! What the operator has chosen for MCP, on either transport.

use secrecy::SecretString;

use super::surface::Surface;

#[derive(Debug, Clone)]
pub struct Options {
    pub surface: Surface,
    pub elicitation: bool,
    pub icons: bool,
    pub resource_links: bool,
    pub signing_key: Option<SecretString>,
    pub simulated: bool,
}
