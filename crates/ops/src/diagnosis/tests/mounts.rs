use serde_json::json;

use super::*;
use crate::usage::Share;

fn failing(line: &str) -> Service {
    service("web").crashing(line)
}

#[test]
fn a_folder_is_wrong_only_where_a_file_is_meant() {
    let web = |line, inside| failing(line).bind("site.conf", inside, false);
    let named = web(
        "[crit] pread() \"/etc/site.conf\" failed (21: Is a directory)",
        "/etc/site.conf",
    );
    Scene::of([named]).finds(Kind::FolderForFile, Certain, &["./site.conf"]);
    Scene::of([web("FATAL no", "/etc/site.conf")])
        .folder("site.conf")
        .finds(Kind::FolderForFile, Likely, &[]);
    Scene::of([web("FATAL no", "/etc/conf.d")])
        .folder("site.conf")
        .finds_nothing();
}

#[test]
fn a_failed_write_is_put_down_to_the_mount_that_is_read_only() {
    let web = |line, is_writable| {
        failing(line)
            .volume("app_data", "/data", is_writable)
            .bind("a.conf", "/a.conf", false)
    };
    Scene::of([web("touch: /data/x: Read-only file system", false)]).finds(
        Kind::ReadOnly,
        Certain,
        &["volume app_data"],
    );
    Scene::of([web("Error: unable to open database file", false)]).finds(
        Kind::ReadOnly,
        Likely,
        &["/data"],
    );
    Scene::of([web("Error: unable to open database file", true)]).finds(
        Kind::Permission,
        Possible,
        &[],
    );
    let outside = web("touch: /tmp/x: Read-only file system", true);
    Scene::of([outside.clone().declared(json!({"read_only": true}))]).finds(
        Kind::ReadOnly,
        Certain,
        &["read_only: true"],
    );
    Scene::of([outside]).finds_nothing();
}

#[test]
fn a_denied_file_is_joined_with_its_mount_and_the_user() {
    let web = |line| {
        failing(line)
            .with(json!({"config": {"user": "1000"}}))
            .bind("files", "/srv", true)
    };
    Scene::of([web("EACCES: permission denied, mkdir '/srv/a'")]).finds(
        Kind::Permission,
        Certain,
        &["user 1000", "./files"],
    );
    Scene::of([web("dial unix /var/run/docker.sock: permission denied")]).finds(
        Kind::Permission,
        Certain,
        &["group_add"],
    );
    Scene::of([web("bind() to 0.0.0.0:80 failed (13: Permission denied)")]).finds(
        Kind::Permission,
        Likely,
        &["port 80"],
    );
    Scene::of([web("ERROR: permission denied for table users")]).finds_nothing();
}

#[test]
fn no_space_is_told_of_the_tmpfs_or_of_the_host() {
    let scene = |web: Service, used| {
        let mut scene = Scene::of([web]);
        scene.facts.disk = Some(Share(used, 100));
        scene
    };
    let web = service("web").erring("Write error: No space left on device");
    scene(
        web.clone().declared(json!({"tmpfs": ["/data:size=64k"]})),
        20,
    )
    .finds(Kind::NoSpace, Certain, &["tmpfs of 64k"]);
    scene(web.clone(), 99).finds(Kind::NoSpace, Certain, &["host's disk is full"]);
    scene(web, 20).finds(Kind::NoSpace, Likely, &["inodes"]);
    scene(
        failing("ENOSPC: System limit for number of file watchers reached"),
        20,
    )
    .finds(Kind::Limit, Certain, &["inotify"]);
    scene(
        service("web").logged(2_000, "Write error: No space left on device"),
        99,
    )
    .finds_nothing();
}

#[test]
fn a_script_that_does_not_start_is_judged_by_its_first_line() {
    let web = failing("exec /run.sh: no such file or directory")
        .command("/run.sh")
        .bind("run.sh", "/run.sh", false);
    let scene = |text| Scene::of([web.clone()]).file("run.sh", text);
    scene("#!/bin/sh\r\nCANARY\r\n").finds(Kind::LineEnds, Certain, &["run.sh", "CRLF"]);
    scene("#!/bin/bash\nCANARY\n").finds(Kind::CannotExecute, Likely, &["/bin/bash"]);
    let unused = failing("FATAL no").bind("other.sh", "/other.sh", false);
    Scene::of([unused])
        .file("other.sh", "#!/bin/sh\r\n")
        .finds_nothing();
}

#[test]
fn a_missing_program_is_the_cause_only_if_the_container_ends_of_it() {
    let web = failing("/start: line 3: curl: not found");
    Scene::of([web.clone().state(json!({"exitCode": 127}))]).finds(
        Kind::CannotExecute,
        Certain,
        &["no program curl"],
    );
    Scene::of([web]).finds(Kind::CannotExecute, Possible, &[]);
}

#[test]
fn locked_data_is_in_use_only_if_another_container_writes_it() {
    let web = failing("Error: database is locked").volume("app_data", "/data", true);
    let other = |is_writable| service("old").volume("app_data", "/data", is_writable);
    Scene::of([web.clone(), other(true)]).finds(Kind::DataInUse, Likely, &["app-old-1"]);
    Scene::of([web, other(false)]).finds_nothing();
}

#[test]
fn a_missing_file_may_be_mounted_elsewhere() {
    let web = |line| failing(line).bind("app.yml", "/config/app.yml", false);
    Scene::of([web("open /etc/app.yml: no such file or directory")]).finds(
        Kind::WrongMountPath,
        Likely,
        &["/config/app.yml"],
    );
    Scene::of([web("open /etc/other.yml: no such file or directory")]).finds_nothing();
}

#[test]
fn a_configuration_is_blamed_only_if_it_is_mounted() {
    let web = failing("[emerg] unknown directive \"locaton\" in /etc/conf.d/site.conf:7");
    Scene::of([web.clone().bind("conf", "/etc/conf.d", false)]).finds(
        Kind::BadConfig,
        Certain,
        &["./conf/site.conf at line 7"],
    );
    Scene::of([web]).finds_nothing();
}

#[test]
fn data_of_another_version_comes_before_the_clients_that_suffer() {
    let line = "DETAIL: The data directory was initialized by PostgreSQL version 14";
    let web = service("web").erring("getaddrinfo ENOTFOUND db");
    Scene::of([web, postgres().crashing(line)]).finds(
        Kind::DataVersion,
        Certain,
        &["volume app_db", "as a result app-web-1"],
    );
    Scene::of([postgres().logged(4_000, line)]).finds_nothing();
}
