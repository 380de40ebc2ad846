//! What the views make of the replies of a real Arcane.

use arcane_engine::ActivityStatus;

use super::*;

fn one<T: DeserializeOwned>(read: Read<T>) -> T {
    recorded(read.action)
}

fn rows<T: DeserializeOwned, const N: usize>(list: List<T>) -> [T; N] {
    let items = recorded::<Rows<T>>(list.action).items;
    assert_eq!(items.len(), N);
    items.try_into().ok().unwrap()
}

#[test]
fn an_inspected_container_has_its_state_and_its_health_checks() {
    let wiki = one(Container::GET);
    assert_eq!(wiki.name(), "wiki");
    assert_eq!(wiki.labels.service, "app");
    assert_eq!(wiki.state.status, Status::Running);
    assert_eq!(
        wiki.state.started_at.unwrap().to_string(),
        "2026-12-31T19:21:49.545059226Z"
    );
    assert_eq!(wiki.state.finished_at, None);
    let health = wiki.state.health.unwrap();
    assert_eq!(
        (health.status, health.failing_streak),
        (HealthStatus::Unhealthy, 6)
    );
    assert_eq!(health.log[0].exit_code, Some(1));
}

#[test]
fn listed_containers_have_their_labels_mounts_and_ports() {
    let [task, toolbox, _, _, web, worker] = rows(ContainerRow::LIST);
    assert!(task.labels.is_swarm_task());
    assert_eq!(toolbox.host_config.network_mode, "host");
    assert_eq!(
        toolbox.mounts[0].host_path.as_deref(),
        Some("/srv/lab/local/docker.sock")
    );
    assert_eq!(web.labels.project, "blog");
    assert_eq!(Vec::from_iter(web.labels.dependencies()), ["db"]);
    assert_eq!(
        (web.ports[0].private_port, web.ports[0].public_port),
        (80, 8080)
    );
    assert!(is_generated_name(
        worker.mounts[0].volume.as_deref().unwrap()
    ));
    assert_eq!(worker.mounts[0].host_path, None);
}

#[test]
fn dockers_words_give_exit_code_health_and_uptime() {
    let [task, _, ended, wiki, web, _] = rows(ContainerBrief::LIST);
    assert_eq!(
        (ended.state, ended.exit_code()),
        (Status::Exited, Some(137))
    );
    assert_eq!([wiki.is_unhealthy(), web.is_unhealthy()], [true, false]);
    assert_eq!(
        [
            task.recent_uptime(),
            web.recent_uptime(),
            ended.recent_uptime()
        ],
        [Some(27), Some(60), None]
    );
}

#[test]
fn images_have_their_tags_users_and_digest() {
    let [unused, nginx] = rows(ImageRow::LIST);
    assert_eq!([unused.in_use, nginx.in_use], [false, true]);
    assert_eq!(nginx.names(), ["localhost:5000/homelab/nginx:1.27"]);
    assert_eq!(nginx.user_names()[1..], ["chatty", "blog"]);
    assert_eq!(
        nginx.digests().next().map(str::len),
        Some("sha256:".len() + 64)
    );
    assert_eq!(one(Image::GET).postgres_major(), None);
}

#[test]
fn a_project_that_runs_is_told_from_one_that_is_down() {
    let [blog, forum] = rows(ProjectRow::LIST);
    assert_eq!(blog.container_ids().count(), 4);
    assert_eq!([blog.is_down(), forum.is_down()], [false, true]);
    assert_eq!((forum.running_count, forum.service_count), (0, 1));
    assert_eq!(one(ProjectRow::GET).id, blog.id);
}

#[test]
fn a_projects_services_have_their_configuration() {
    let blog = one(Runtime::GET);
    let names: Vec<&str> = blog
        .deployed()
        .map(|service| service.name.as_str())
        .collect();
    assert_eq!(names, ["web", "worker", "db", "cache"]);
    let db = &blog.services[2].config;
    assert_eq!(
        db.image.as_deref(),
        Some("localhost:5000/homelab/postgres:16")
    );
    assert_eq!(db.volumes[0].source, "data");
}

#[test]
fn a_projects_files_have_their_names_and_texts() {
    let blog = one(ProjectFiles::GET);
    assert_eq!(blog.member_of("compose.yaml"), Some("composeContent"));
    assert_eq!(
        blog.own().dotenv().expose().lines().nth(1),
        Some("LOG_LEVEL=info")
    );
    assert_eq!(blog.include_files[0].relative_path, "cache.yaml");
}

#[test]
fn an_anonymous_volume_is_known_by_its_name_where_docker_gives_no_label() {
    let volumes: [Volume; 3] = rows(Volume::LIST);
    assert_eq!(
        volumes.each_ref().map(Volume::is_anonymous),
        [false, true, false]
    );
    assert_eq!(volumes.map(|volume| volume.in_use), [true, true, false]);
    assert_eq!(one(Volume::GET).project(), Some("blog"));
}

#[test]
fn a_backup_without_a_status_has_not_failed() {
    let [backup] = rows(Backup::LIST);
    assert!(!backup.has_failed());
}

#[test]
fn a_host_has_its_versions_and_settings() {
    assert_eq!(
        rows(Host::LIST).map(|host| host.name),
        ["Local Docker", "edge", "attic"]
    );
    assert_eq!(one(Version::GET).current_version, "v2.0.0-pre");
    assert_eq!(one(DockerInfo::GET).server_version, "20.10.24+dfsg1");
    let mode = &one(Settings::GET).items[1];
    assert_eq!(
        [&mode.key, mode.value.expose()],
        ["pruneVolumeMode", "none"]
    );
}

#[test]
fn networks_say_whether_they_are_in_use_or_dockers_own() {
    let flags = rows(Network::LIST).map(|network| (network.in_use, network.is_default));
    assert_eq!(flags, [(false, true), (false, false), (true, false)]);
}

#[test]
fn an_event_has_its_object_its_user_and_its_time() {
    let [event] = rows(Event::LIST);
    assert_eq!(event.kind, "project.deploy");
    assert_eq!(event.resource_name.as_deref(), Some("blog"));
    assert_eq!(event.username.as_deref(), Some("arcane"));
    assert_eq!(
        event.timestamp.unwrap().to_string(),
        "2026-12-31T19:21:41.200830979Z"
    );
}

#[test]
fn an_activity_has_its_kind_and_its_end() {
    let ([row], activity) = (rows(ActivityRow::LIST), one(Record::GET).activity);
    assert_eq!([row.kind, activity.kind], ["project_deploy"; 2]);
    assert_eq!([row.status, activity.status], [ActivityStatus::Success; 2]);
    assert_eq!(activity.duration_ms, Some(5_862));
    assert_eq!(
        activity.latest_message.unscrubbed(),
        "Project deployment completed"
    );
}
