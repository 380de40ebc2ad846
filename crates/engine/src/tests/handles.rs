//! What a reader and a writer refuse to send.

use arcane_common::{Error, Fault};

use super::*;

async fn up(cx: &Reader, recreate_volumes: bool) -> Result<Request> {
    let args = json!({"projectId": ID, "recreateVolumes": recreate_volumes});
    cx.request("project.up", args).await
}

async fn assert_refused(registry: Registry, action: &str) {
    let arcane = willing(registry);
    let failure = arcane.call(action, confirmed()).await.unwrap_err();
    assert_eq!(failure.fault(), Fault::Refused, "{failure}");
    assert_eq!(arcane.writes(), [""; 0]);
}

async fn refuse(_: Planner, _: NoArgs) -> Result<()> {
    Err(Error::refused("The guard says no."))
}

#[tokio::test(start_paused = true)]
async fn a_writer_sends_the_destructive_request_that_the_plan_lists() {
    let arcane = willing(workflow!(
        DESTRUCTIVE,
        |cx| add(cx, delete(cx, "a").await).await,
        |cx| write(cx, delete(cx, "a").await).await
    ));
    arcane.call(DESTRUCTIVE, confirmed()).await.unwrap();
    assert_eq!(arcane.writes(), ["volume.delete"]);
}

#[tokio::test(start_paused = true)]
async fn a_writer_refuses_a_destructive_request_that_the_plan_does_not_list() {
    let registry = workflow!(DESTRUCTIVE, |_| Ok(()), |cx| write(
        cx,
        delete(cx, "a").await
    )
    .await);
    assert_refused(registry, DESTRUCTIVE).await;
}

#[tokio::test(start_paused = true)]
async fn a_writer_refuses_the_listed_action_on_another_object() {
    let registry = workflow!(
        DESTRUCTIVE,
        |cx| add(cx, delete(cx, "a").await).await,
        |cx| write(cx, delete(cx, "b").await).await
    );
    assert_refused(registry, DESTRUCTIVE).await;
}

#[tokio::test(start_paused = true)]
async fn a_writer_refuses_the_listed_request_on_another_host() {
    let registry = workflow!(
        DESTRUCTIVE,
        |cx| add(cx, delete(cx, "a").await).await,
        |cx| write(cx, delete(&cx.on(ID), "a").await).await
    );
    assert_refused(registry, DESTRUCTIVE).await;
}

#[tokio::test(start_paused = true)]
async fn a_writer_refuses_more_destructive_arguments_than_the_plan_lists() {
    let registry = workflow!(DESTRUCTIVE, |cx| add(cx, up(cx, false).await).await, |cx| {
        write(cx, up(cx, true).await).await
    });
    assert_refused(registry, DESTRUCTIVE).await;
}

#[tokio::test(start_paused = true)]
async fn a_writer_sends_milder_arguments_than_the_plan_lists() {
    let arcane = willing(workflow!(
        DESTRUCTIVE,
        |cx| add(cx, up(cx, true).await).await,
        |cx| write(cx, up(cx, false).await).await
    ));
    arcane.call(DESTRUCTIVE, confirmed()).await.unwrap();
    assert_eq!(arcane.writes(), ["project.up"]);
}

#[tokio::test(start_paused = true)]
async fn an_unlisted_write_that_loses_nothing_is_sent_only_if_its_guards_pass() {
    let registry = || workflow!(WRITE, |_| Ok(()), |cx| write(cx, restart(cx).await).await);
    assert_refused(registry().guard(&["project.restart"], refuse), WRITE).await;

    let arcane = willing(registry());
    arcane.call(WRITE, args()).await.unwrap();
    assert_eq!(arcane.writes(), ["project.restart"]);
}

#[tokio::test(start_paused = true)]
async fn a_listed_write_meets_its_guards_while_it_is_planned() {
    let registry = workflow!(WRITE, |cx| add(cx, restart(cx).await).await, |_| Ok(()));
    assert_refused(registry.guard(&["project.restart"], refuse), WRITE).await;
}

#[tokio::test(start_paused = true)]
async fn the_calls_own_action_meets_its_guards_again_on_another_host() {
    async fn only_here(cx: Planner, args: NoArgs) -> Result<()> {
        if cx.host() == ID {
            refuse(cx, args).await
        } else {
            Ok(())
        }
    }
    let registry = workflow!(
        "project.restart",
        |cx| add(cx, restart(&cx.on(ID)).await).await,
        |cx| write(cx, restart(&cx.on(ID)).await).await
    );
    assert_refused(
        registry.guard(&["project.restart"], only_here),
        "project.restart",
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_reader_cannot_send_a_write() {
    async fn send(cx: Reader, _: NoArgs) -> Result<()> {
        cx.send(&restart(&cx).await?).await.map(drop)
    }
    assert_refused(Registry::default().read(&[READ], send), READ).await;
}

#[tokio::test(start_paused = true)]
async fn a_reader_cannot_open_the_socket_of_a_write() {
    async fn open(cx: Reader, _: NoArgs) -> Result<()> {
        cx.socket(&restart(&cx).await?, &[]).await.map(drop)
    }
    assert_refused(Registry::default().read(&[READ], open), READ).await;
}

#[tokio::test(start_paused = true)]
async fn a_planner_cannot_send_even_the_write_that_it_lists() {
    let registry = workflow!(
        WRITE,
        |cx| cx.send(&cx.add(restart(cx).await?).await?).await.map(drop),
        |_| Ok(())
    );
    assert_refused(registry, WRITE).await;
}

#[tokio::test(start_paused = true)]
async fn the_writer_of_a_plan_that_only_reads_cannot_write() {
    let registry = workflow!(READ, |_| Ok(()), |cx| write(cx, restart(cx).await).await);
    assert_refused(registry, READ).await;
}
