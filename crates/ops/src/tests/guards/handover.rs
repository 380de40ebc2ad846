//! A hand-over needs a yes by whichever request it comes, and what a project had needs none.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;

const SOCKET: &str = "services:\n  a:\n    image: a\n    volumes: [/var/run/docker.sock:/s]\n";

/// What the call is said to hand over. If that is nothing, it has not been stopped for a yes.
async fn handed_over(arcane: &FakeArcane, action: &str, args: Value) -> String {
    let refusal = arcane.call(action, args).await.err();
    let refusal = refusal.filter(|failure| failure.fault() == Fault::Unconfirmed);
    let impact = refusal
        .iter()
        .flat_map(|failure| failure.facts().texts("impact"));
    impact.filter(|line| line.contains("hands over")).collect()
}

async fn of_new(compose: &str, dotenv: &str) -> String {
    let args = json!({"name": "new", "composeContent": compose, "envContent": dotenv});
    handed_over(&arcane(quiet_host), "project.create", args).await
}

fn service(setting: &str) -> String {
    format!("services:\n  a:\n    image: a\n    {setting}\n")
}

#[tokio::test(start_paused = true)]
async fn each_way_to_give_a_service_its_host_needs_a_yes() {
    for (setting, said) in [
        ("privileged: true", "privileged"),
        ("\"privileged\": 'Yes'", "privileged"),
        ("<<: {privileged: true}", "privileged"),
        ("privileged: ${ON}", "privileged"),
        ("privileged: ${UNSET:-false}", "outside the project"),
        ("post_start: [{command: a, privileged: true}]", "privileged"),
        ("cap_add: [cap_sys_admin]", "SYS_ADMIN"),
        ("pid: host", "pid: host"),
        ("security_opt: [seccomp=unconfined]", "unconfined"),
        ("security_opt: [seccomp=./mine.json]", "mine.json"),
        ("security_opt: ['label=type:spc_t']", "spc_t"),
        ("build: {additional_contexts: {h: /etc}}", "/etc"),
        ("build: {ssh: [k=/root/.ssh/id]}", ".ssh"),
        ("label_file: /root/.env", "/root"),
        ("volumes: ['/Users/me:/x']", "/Users/me"),
        ("volumes: ['/projects:/x:ro']", "other projects"),
        ("volumes: ['/projects/app:/x']", "other projects"),
        ("volumes: ['../app/.env:/x']", "other projects"),
        (
            "volumes: [v:/x]\nvolumes: {v: {name: arcane-mcp-checkpoints-1}}",
            "other projects",
        ),
        (
            "secrets: [s]\nsecrets: {s: {environment: JWT_SECRET}}",
            "Arcane's own",
        ),
        ("use_api_socket: true", "use_api_socket"),
        ("devices: [/dev/sda]", "/dev/sda"),
        ("volumes: ['/:/host']", "\"/\""),
        ("volumes: ['//srv/..//etc/.:/x:ro']", "\"/etc\" to read"),
        ("volumes: ['/run/docker.sock:/s:ro']", "Docker socket"),
        ("volumes: ['/var:/x']", "/var"),
        ("volumes: ['${HOME}/.ssh:/x']", ".ssh"),
        ("volumes: ['../../..:/x']", "../../.."),
        ("volumes: ['${PLACE}:/x']", "/root"),
        ("volumes: ['/e${UNSET}:/x']", "outside the project"),
        (
            "volumes: [{type: bind, source: /proc, target: /x}]",
            "/proc",
        ),
        ("volumes: [!!binary Lzoveg==]", "encoded"),
        ("volumes_from: ['container:proxy']", "container:proxy"),
        ("hostname: ${ENCRYPTION_KEY}", "Arcane's own"),
        (
            "volumes: [v:/x]\nvolumes: {v: {driver_opts: {type: none, o: bind, device: /}}}",
            "service \"a\" gets the host's",
        ),
        (
            "secrets: [s]\nsecrets: {s: {file: /etc/shadow}}",
            "/etc/shadow",
        ),
        ("x-k: &k privileged\n    *k : true", "privileged"),
        ("init: true\ninclude: [../other/compose.yaml]", "../other"),
    ] {
        let impact = of_new(&service(setting), "ON=true\nBASE=/ro\nPLACE=${BASE}ot\n").await;
        assert!(impact.contains(said), "{setting}: {impact}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_projects_and_the_data_of_an_arcane_in_a_container_are_known_by_its_mounts() {
    let mounts = json!([
        {"type": "bind", "source": "/srv/stacks", "destination": "/projects", "rw": true},
        {"type": "volume", "name": "manager_data", "destination": "/app/data", "rw": true},
    ]);
    let manager = json!({"image": "ghcr.io/getarcaneapp/arcane:latest", "mounts": mounts});
    let containers = json!([patched(crate::testing::container_row("manager"), manager)]);
    for (source, needs_a_yes) in [
        ("/srv", true),
        ("manager_data", true),
        ("/srv/media", false),
        ("other", false),
    ] {
        let arcane = arcane_answering([("container.list", containers.clone())]);
        let args = json!({"name": "a", "image": "a", "volumes": [format!("{source}:/x")]});
        let impact = handed_over(&arcane, "container.create", args).await;
        assert_eq!(!impact.is_empty(), needs_a_yes, "{source}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_everyday_service_needs_none() {
    for setting in [
        "privileged: false",
        "privileged: ${OFF}",
        "cap_add: [NET_ADMIN, NET_BIND_SERVICE]",
        "network_mode: host",
        "volumes: ['/projects/new/data:/a', '../app/uploads:/b', v:/c]\nvolumes: {v: {external: true}}",
        "security_opt: ['no-new-privileges:true']",
        "devices: [/dev/dri, '/dev/net/tun:/dev/net/tun', /dev/ttyUSB0]",
        "volumes: [data:/data, ./conf:/etc/app, /etc, '../shared:/x', '/srv/media:/media', '~/music:/m', '/home/me/app:/a']",
        "volumes: ['/etc/localtime:/etc/localtime', '/lib/modules:/lib/modules:ro', '${DATA:-/mnt/volumes}/a:/a']",
        "volumes: [v:/x]\nvolumes: {v: {driver_opts: {type: cifs, device: //nas/etc}}}",
        "environment: ['JWT_SECRET=${JWT_SECRET}']",
    ] {
        assert_eq!(
            of_new(&service(setting), "OFF=false\nJWT_SECRET=a\n").await,
            "",
            "{setting}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_service_had_needs_no_new_yes_and_does_not_pass_to_another() {
    let stored = patched(project(), json!({"composeContent": SOCKET}));
    let edit = async |replace: &str| {
        let args = on_project(json!({"find": "  a:\n    image: a\n", "replace": replace}));
        handed_over(
            &arcane_answering([("project.compose", stored.clone())]),
            "project.edit",
            args,
        )
        .await
    };
    assert_eq!(edit("  a:\n    image: b\n").await, "");
    assert!(
        edit("  a:\n    image: a\n    pid: host\n")
            .await
            .contains("pid: host")
    );
    for heir in ["extends: a", "volumes_from: [a]"] {
        let impact = edit(&format!("  b: {{{heir}}}\n  a:\n    image: a\n")).await;
        assert!(
            impact.contains("service \"b\" gets the Docker socket"),
            "{impact}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_variable_that_moves_a_mount_is_a_hand_over() {
    let compose = service("volumes: ['${DATA_DIR}:/data']");
    let stored = patched(
        project(),
        json!({"composeContent": compose, "envContent": "DATA_DIR=./data\n"}),
    );
    for (path, hands_over) in [("/", true), ("/srv/data", false)] {
        let arcane = arcane_answering([("project.compose", stored.clone())]);
        let set = on_project(json!({"set": {"DATA_DIR": path}}));
        assert_eq!(
            !handed_over(&arcane, "project.set_env", set)
                .await
                .is_empty(),
            hands_over
        );
        let global = json!({"key": "DATA_DIR", "value": path, "allEnvironments": true});
        assert_eq!(
            !handed_over(&arcane, "variable.create", global)
                .await
                .is_empty(),
            hands_over
        );
    }
}

#[tokio::test(start_paused = true)]
async fn containers_volumes_and_swarm_services_are_judged_too() {
    let spec = json!({"Name": "a", "taskTemplate": {"ContainerSpec": {"Image": "a", "MOUNTS": [{"Type": "bind", "Source": "/", "Target": "/h"}]}}});
    for (action, args) in [
        (
            "container.create",
            json!({"name": "a", "image": "a", "privileged": true}),
        ),
        (
            "container.create",
            json!({"name": "a", "image": "a", "hostConfig": {"binds": ["/:/h"]}}),
        ),
        (
            "volume.create",
            json!({"name": "a", "driverOpts": {"type": "none", "o": "bind", "device": "/etc"}}),
        ),
        ("swarm_service.create", json!({"spec": spec})),
        (
            "swarm_stack.deploy",
            json!({"stackName": "a", "composeContent": SOCKET}),
        ),
        (
            "swarm_stack.deploy",
            json!({"stackName": "a", "composeContent": "include: [b.yaml]", "files": [{"relativePath": "b.yaml", "content": STANDARD.encode(SOCKET)}]}),
        ),
    ] {
        let arcane = arcane(quiet_host);
        assert_ne!(handed_over(&arcane, action, args).await, "", "{action}");
        assert_eq!(arcane.writes(), NOTHING);
    }
}
