//! The guides as skills (`io.modelcontextprotocol/skills`), each a folder with one file.

use arcane_common::text::shorten;
use rmcp::ErrorData;
use rmcp::model::{Skill, SkillFrontmatter, SkillResource, SkillResources};
use serde_json::json;

use super::guides::{GUIDES, Guide};
use super::protocol::Outcome;
use super::surface::Surface;

pub fn list(surface: Surface) -> Vec<Skill> {
    GUIDES.iter().map(|guide| entry(guide, surface)).collect()
}

pub fn get(uri: &str, surface: Surface) -> Outcome<Skill> {
    let skill = find(uri).map(|guide| entry(guide, surface));
    skill.ok_or_else(|| {
        ErrorData::invalid_params(format!("There is no skill {}.", shorten(uri, 200)), None)
    })
}

/// The text of the file at `uri`, if that is a skill's.
pub fn read(uri: &str, surface: Surface) -> Option<String> {
    find(uri).map(|guide| file(guide, surface))
}

fn find(uri: &str) -> Option<&'static Guide> {
    GUIDES.iter().find(|guide| uri_of(guide) == uri)
}

fn entry(guide: &Guide, surface: Surface) -> Skill {
    let file = SkillResource::from_bytes(uri_of(guide), file(guide, surface).as_bytes());
    let frontmatter = SkillFrontmatter::new(guide.name, description(guide));
    Skill::new(
        uri_of(guide),
        frontmatter,
        SkillResources::Files(vec![file]),
    )
}

/// A JSON string is valid YAML.
fn file(guide: &Guide, surface: Surface) -> String {
    let (name, description) = (guide.name, json!(description(guide)));
    format!(
        "---\nname: {name}\ndescription: {description}\n---\n\n{}",
        guide.text(surface)
    )
}

/// A host shows the model only this until the skill is chosen, among the skills of all other servers.
fn description(guide: &Guide) -> String {
    format!("{}, on Docker hosts that Arcane manages.", guide.title())
}

fn uri_of(guide: &Guide) -> String {
    format!("skill://{}/SKILL.md", guide.name)
}
