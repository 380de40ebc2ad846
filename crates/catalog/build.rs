//! Embeds every file of `actions/`, so that adding a domain is adding a file.

use std::path::Path;
use std::{env, error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("actions");
    let mut files = fs::read_dir(folder)?
        .map(|file| Ok(file?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "toml")
    });
    files.sort();
    // No absolute path is written, because several checkouts may share this output.
    let row = |name: &str| {
        format!(
            r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/actions/{name}.toml")))"#
        )
    };
    let rows: Vec<String> = files
        .iter()
        .filter_map(|path| path.file_stem()?.to_str())
        .map(row)
        .collect();
    fs::write(
        Path::new(&env::var("OUT_DIR")?).join("domains.rs"),
        format!("&[{}]", rows.join(",")),
    )?;
    println!("cargo::rerun-if-changed=actions");
    Ok(())
}
