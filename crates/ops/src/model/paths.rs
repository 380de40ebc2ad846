//! Paths as Arcane sees them, and as the host does.

use super::ContainerRow;

/// The rest of `path` after `folder`, if it is that folder or lies below it.
pub fn below<'p>(folder: &str, path: &'p str) -> Option<&'p str> {
    match path
        .trim_end_matches('/')
        .strip_prefix(folder.trim_end_matches('/'))?
    {
        "" => Some(""),
        rest => rest.strip_prefix('/'),
    }
}

/// Where Arcane's container has `path` from, if it runs in one. An image of another name is known by its socket.
pub fn host_path(path: &str, containers: &[ContainerRow]) -> Option<String> {
    let has_socket = |container: &ContainerRow| {
        container
            .mounts
            .iter()
            .any(|mount| mount.destination.ends_with("docker.sock"))
    };
    let managers = containers.iter().filter(|container| {
        container.state.is_up() && (container.is_arcane() || has_socket(container))
    });
    let ways = managers.flat_map(|container| {
        container.mounts.iter().filter_map(move |mount| {
            let on_host = format!(
                "{}/{}",
                mount.source.as_deref()?.trim_end_matches('/'),
                below(&mount.destination, path)?
            );
            Some((container.is_arcane(), mount.destination.len(), on_host))
        })
    });
    ways.max()
        .map(|(.., on_host)| on_host.trim_end_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ARCANE: &str = "ghcr.io/getarcaneapp/arcane:latest";
    const BLOG: &str = "/app/data/projects/blog";
    const SOCKET: (&str, &str) = ("/var/run/docker.sock", "/var/run/docker.sock");

    fn container(image: &str, state: &str, binds: &[(&str, &str)]) -> ContainerRow {
        let bind = |(from, to): &(&str, &str)| json!({"type": "bind", "source": from, "destination": to, "rw": true});
        let row = json!({
            "id": "", "names": [], "image": image, "imageId": "", "state": state, "status": "",
            "labels": {}, "mounts": Vec::from_iter(binds.iter().map(bind)), "ports": [], "hostConfig": {},
        });
        serde_json::from_value(row).unwrap()
    }

    #[test]
    fn the_innermost_mount_of_arcane_gives_the_path_on_the_host() {
        let binds = [
            ("/srv/arcane", "/app/data"),
            ("/opt/stacks/", "/app/data/projects"),
        ];
        let other = container("portal", "running", &[SOCKET, ("/elsewhere", BLOG)]);
        let containers = [other, container(ARCANE, "running", &binds)];
        assert_eq!(host_path(BLOG, &containers).unwrap(), "/opt/stacks/blog");
    }

    #[test]
    fn only_a_running_container_that_could_be_arcane_gives_a_path() {
        let data = ("/srv/arcane", "/app/data");
        let path = |container| host_path(BLOG, &[container]);
        assert_eq!(
            path(container("mirror/renamed", "running", &[SOCKET, data])).unwrap(),
            "/srv/arcane/projects/blog"
        );
        assert_eq!(path(container("wiki", "running", &[data])), None);
        assert_eq!(path(container(ARCANE, "exited", &[data])), None);
        assert_eq!(
            path(container(ARCANE, "running", &[("/srv", "/app/dat")])),
            None
        );
    }
}
