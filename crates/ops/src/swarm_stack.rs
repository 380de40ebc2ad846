//! `swarm_stack.delete`. Arcane removes a running stack's services, looks for their tasks, and stops there
//! with "not found".

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Reply, Request, Workflow, Writer};

use crate::model::NoArgs;

pub struct Delete {
    request: Request,
    exists: bool,
}

impl Workflow for Delete {
    type Args = NoArgs;
    type Output = Reply;

    async fn plan(cx: &Planner, _: NoArgs) -> Result<Self> {
        let request = cx.add(cx.own_request()).await?;
        let exists = cx
            .learn_from("swarm_stack.get", request.identifiers().into())
            .await
            .is_ok();
        Ok(Self { request, exists })
    }

    async fn apply(self, cx: &Writer) -> Result<Reply> {
        cx.write(&self.request).await.map_err(|error| match error.fault() {
            Fault::NotFound if self.exists => Error::new(Fault::Failed, "The stack's services were removed, but Arcane stopped before the rest.")
                .hint("Repeat the call to remove its stored files. `network.list` shows any network that is left."),
            _ => error,
        })
    }
}
