//! The workflow guides, whose texts are in `guides/`.

use super::surface::Surface;

pub const MIME_TYPE: &str = "text/markdown";

pub struct Guide {
    pub name: &'static str,
    body: &'static str,
}

macro_rules! guide {
    ($name:literal) => {
        Guide {
            name: $name,
            body: include_str!(concat!("guides/", $name, ".md")),
        }
    };
}

pub const DEPLOY: Guide = guide!("deploy-compose-project");
pub const UPDATE: Guide = guide!("update-images-safely");
pub const BACK_UP: Guide = guide!("back-up-and-restore-a-volume");
pub const DIAGNOSE: Guide = guide!("diagnose-an-unhealthy-container");
pub const GUIDES: [Guide; 4] = [DEPLOY, UPDATE, BACK_UP, DIAGNOSE];

impl Guide {
    pub fn uri(&self) -> String {
        format!("arcane://guides/{}", self.name)
    }

    pub fn title(&self) -> &'static str {
        self.body
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("# ")
    }

    /// The guide, ending with how this server's tools call what it names.
    pub fn text(&self, surface: Surface) -> String {
        format!(
            "{}\n## Calling the actions\n\n{} A destructive action needs confirmation. In read-only mode the actions that \
             change state are withheld, and in safe mode they give a preview and send nothing.\n",
            self.body,
            surface.how_to_call(),
        )
    }
}
