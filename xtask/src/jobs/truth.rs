//! What is really on a host, seen without the server that is being measured.

use anyhow::{Context, Result, bail};
use arcane_common::Json;
use arcane_demo::Demo;
use serde_json::Value;

use crate::programs::CommandLine;
use crate::simulated::read;

/// Prints the file that is its argument, or nothing if there is none.
const PRINT_IF_PRESENT: &str = r#"test ! -e "$1" || cat "$1""#;

pub enum Truth {
    Demo(Demo),
    Docker(Docker),
}

pub struct Docker {
    command: CommandLine,
    /// Files are reached from a short-lived container of this image, so the daemon may be remote.
    image: String,
}

pub struct Container {
    pub name: String,
    pub state: String,
    pub image: String,
}

impl Truth {
    pub fn docker(command: CommandLine, image: &str) -> Self {
        Self::Docker(Docker {
            command,
            image: image.to_owned(),
        })
    }

    pub async fn docker_says(&self, arguments: &[&str]) -> Result<String> {
        match self {
            Self::Demo(_) => bail!("the demo has no Docker"),
            Self::Docker(docker) => docker.run(arguments).await,
        }
    }

    pub async fn containers(&self) -> Result<Vec<Container>> {
        let (rows, paths) = match self {
            Self::Demo(demo) => (
                listed(demo, "containers").await?,
                ["names.0", "state", "image"],
            ),
            Self::Docker(docker) => (
                docker.rows(&["ps", "--all", "--no-trunc"]).await?,
                ["Names", "State", "Image"],
            ),
        };
        let container = |row: &Value| {
            let [name, state, image] = paths.map(|path| row.text(path).to_owned());
            Container { name, state, image }
        };
        Ok(rows.iter().map(container).collect())
    }

    /// Every container, network and volume, by kind and name. Checkpoints are meant to outlive a destroy, and do not count.
    pub async fn objects(&self) -> Result<Vec<String>> {
        let containers = self.containers().await?;
        let mut objects: Vec<_> = containers
            .iter()
            .map(|found| format!("container {}", found.name))
            .collect();
        for kind in ["network", "volume"] {
            let (rows, name) = match self {
                Self::Demo(demo) => (listed(demo, &format!("{kind}s")).await?, "name"),
                Self::Docker(docker) => (docker.rows(&[kind, "ls"]).await?, "Name"),
            };
            objects.extend(rows.iter().map(|row| format!("{kind} {}", row.text(name))));
        }
        objects.retain(|object| !object.starts_with("volume arcane-mcp-checkpoints-"));
        Ok(objects)
    }

    /// A container's environment, as `NAME=value`.
    pub async fn variables_if_running(&self, container: &str) -> Result<Option<Vec<String>>> {
        let (details, state, variables) = match self {
            Self::Demo(demo) => (
                read(demo, &format!("containers/{container}")).await?,
                "state.status",
                "config.env",
            ),
            Self::Docker(docker) => (
                docker.inspect(container).await?,
                "State.Status",
                "Config.Env",
            ),
        };
        let variables = details.texts(variables).into_iter().map(str::to_owned);
        Ok((details.text(state) == "running").then(|| variables.collect()))
    }

    /// A file that is missing reads as empty.
    pub async fn project_file(&self, project: &str, path: &str) -> Result<String> {
        match self {
            Self::Demo(demo) => Ok(demo.project_file(project, path).unwrap_or_default()),
            Self::Docker(docker) => {
                let mount = format!(
                    "type=bind,readonly,source={}",
                    docker.projects_folder().await?
                );
                docker
                    .shell(&mount, PRINT_IF_PRESENT, &format!("{project}/{path}"))
                    .await
            }
        }
    }

    /// A file that is missing reads as empty.
    pub async fn volume_file(&self, volume: &str, path: &str) -> Result<String> {
        match self {
            Self::Demo(demo) => Ok(demo.volume_file(volume, path).unwrap_or_default()),
            Self::Docker(docker) => {
                docker
                    .shell(&format!("source={volume}"), PRINT_IF_PRESENT, path)
                    .await
            }
        }
    }

    pub async fn lose_volume_file(&self, volume: &str, path: &str) -> Result<()> {
        match self {
            Self::Demo(demo) => demo.remove_volume_file(volume, path),
            Self::Docker(docker) => drop(
                docker
                    .shell(&format!("source={volume}"), r#"rm "$1""#, path)
                    .await?,
            ),
        }
        Ok(())
    }
}

impl Docker {
    async fn rows(&self, listing: &[&str]) -> Result<Vec<Value>> {
        let lines = self
            .run(&[listing, &["--format", "{{json .}}"]].concat())
            .await?;
        Ok(lines
            .lines()
            .map(serde_json::from_str)
            .collect::<Result<_, _>>()?)
    }

    async fn inspect(&self, container: &str) -> Result<Value> {
        Ok(serde_json::from_str(
            &self
                .run(&["container", "inspect", "--format", "{{json .}}", container])
                .await?,
        )?)
    }

    /// The folder above that of the blog, which Compose notes on the blog's containers.
    /// If Arcane runs in a container, that is a path in one of its mounts.
    async fn projects_folder(&self) -> Result<String> {
        let web = self.inspect("web").await?;
        let blog = web.text("Config.Labels.com.docker.compose.project.working_dir");
        let (folder, _) = blog
            .rsplit_once('/')
            .context("`web` belongs to no project")?;
        let managers = ["ps", "--quiet", "--filter=volume=/var/run/docker.sock"];
        for id in self.run(&managers).await?.lines() {
            let manager = self.inspect(id).await?;
            for mount in manager["Mounts"].as_array().into_iter().flatten() {
                if let Some(rest) = folder.strip_prefix(mount.text("Destination")) {
                    return Ok(format!("{}{rest}", mount.text("Source")));
                }
            }
        }
        Ok(folder.to_owned())
    }

    /// Runs a script on a path inside a mount.
    async fn shell(&self, mount: &str, script: &str, path: &str) -> Result<String> {
        let (mount, path) = (
            format!("{mount},target=/mounted"),
            format!("/mounted/{path}"),
        );
        let run = [
            "run",
            "--rm",
            "--network=none",
            "--entrypoint=sh",
            "--mount",
            &mount,
            &self.image,
        ];
        self.run(&[&run[..], &["-c", script, "sh", &path]].concat())
            .await
    }

    async fn run(&self, arguments: &[&str]) -> Result<String> {
        self.command.output(arguments).await
    }
}

async fn listed(demo: &Demo, route: &str) -> Result<Vec<Value>> {
    Ok(serde_json::from_value(
        read(demo, &format!("{route}?limit=-1")).await?,
    )?)
}
