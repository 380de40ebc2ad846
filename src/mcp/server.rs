//! The handler that rmcp calls. It finds each request's tenant, and passes the request to its part.

use std::sync::{Arc, OnceLock};

use arcane_catalog::Policy;
use arcane_engine::Arcane;
use rmcp::model::*;
use rmcp::{ErrorData, ServerHandler};

use super::confirmations::Confirmations;
use super::options::Options;
use super::protocol::{Context, Outcome, STATIC_TTL_MS, build, status_code};
use super::surface::Surface;
use super::tenant::Tenant;
use super::tools::{dashboard, tasks};
use super::{completions, page, prompts, resources, skills, tools};

/// Cheap to clone, as the HTTP transport does for each request.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    options: Options,
    policy: Policy,
    confirmations: Confirmations,
    completions: completions::Cache,
    /// rmcp asks for this anew with each stateless request.
    info: OnceLock<ServerConfig>,
    /// The one tenant of stdio. Over HTTP, each request carries its own in its extensions.
    tenant: Option<Tenant>,
}

impl Server {
    pub fn new(arcane: &Arcane, options: &Options, tenant: Option<Tenant>) -> Self {
        let confirmations = Confirmations::new(options.signing_key.as_ref());
        Self(Arc::new(Shared {
            options: options.clone(),
            policy: arcane.config().policy.clone(),
            confirmations,
            completions: completions::Cache::default(),
            info: OnceLock::new(),
            tenant,
        }))
    }

    fn tenant<'c>(&'c self, context: &'c Context) -> Outcome<&'c Tenant> {
        let of_request = context
            .extensions
            .get::<axum::http::request::Parts>()
            .and_then(|parts| parts.extensions.get());
        of_request.or(self.0.tenant.as_ref()).ok_or_else(|| {
            ErrorData::new(status_code(401), "The request carries no Arcane key.", None)
        })
    }

    fn info(&self, surface: Surface, policy: &Policy) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_resources()
            .enable_prompts()
            .enable_tasks()
            .enable_skills()
            .build();
        let extensions = capabilities.extensions.get_or_insert_default();
        extensions.insert(page::EXTENSION.to_owned(), JsonObject::new());
        capabilities.completions = completions::are_offered(policy).then(JsonObject::new);
        let mut identity = Implementation::new("arcane-mcp", env!("CARGO_PKG_VERSION"));
        identity.icons = self.0.options.icons.then(|| vec![tools::icon(None)]);
        ServerConfig::new(capabilities)
            .with_server_info(identity)
            .with_instructions(surface.instructions(policy, self.0.options.simulated))
    }

    fn info_for(&self, context: &Context) -> ServerConfig {
        self.tenant(context).map_or_else(
            |_| self.get_info(),
            |tenant| self.info(tenant.surface, tenant.session.policy()),
        )
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        self.0
            .info
            .get_or_init(|| self.info(self.0.options.surface, &self.0.policy))
            .clone()
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Outcome<InitializeResult> {
        context.peer.set_peer_info(request.clone());
        let mut result = self.negotiate_initialize(&request)?;
        result.instructions = self.info_for(&context).instructions;
        Ok(result)
    }

    async fn discover(&self, context: Context) -> Outcome<DiscoverResult> {
        Ok(DiscoverResult::from_server_info(
            self.supported_protocol_versions().into_owned(),
            self.info_for(&context),
        ))
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Outcome<ListToolsResult> {
        refuse_cursor(page)?;
        let tenant = self.tenant(&context)?;
        if tenant.surface != Surface::Dynamic {
            // These lists are large enough to be worth a flood.
            tenant.admit()?;
        }
        // The other surfaces follow Arcane's version.
        let ttl = if tenant.surface == Surface::Dynamic {
            STATIC_TTL_MS
        } else {
            0
        };
        let mut tools = tools::list(tenant, self.0.options.icons).await;
        if dashboard::is_offered_to(&context, tenant.session.policy()) {
            tools.extend(dashboard::list(tenant.session.policy()));
        }
        Ok(ListToolsResult::with_all_items(tools).with_ttl_ms(ttl))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Outcome<CallToolResponse> {
        let Shared {
            options,
            confirmations,
            ..
        } = &*self.0;
        let tenant = self.tenant(&context)?;
        let call = tools::call(options, confirmations, tenant, request, &context);
        until_cancelled(&context, call).await
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Outcome<GetTaskResult> {
        let tenant = self.tenant(&context)?;
        tenant.admit()?;
        tasks::get(&tenant.session, &request.task_id)
    }

    /// A task never asks, since a call becomes one only once it has its consent.
    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Outcome<()> {
        tasks::find(&self.tenant(&context)?.session, &request.task_id).map(drop)
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Outcome<()> {
        Box::pin(tasks::cancel(
            &self.tenant(&context)?.session,
            &request.task_id,
        ))
        .await
    }

    async fn list_skills(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Outcome<ListSkillsResult> {
        refuse_cursor(page)?;
        let skills = skills::list(self.tenant(&context)?.surface);
        Ok(ListSkillsResult::with_all_items(skills).with_ttl_ms(STATIC_TTL_MS))
    }

    async fn get_skill(
        &self,
        request: GetSkillRequestParams,
        context: Context,
    ) -> Outcome<GetSkillResult> {
        let skill = skills::get(&request.uri, self.tenant(&context)?.surface)?;
        Ok(GetSkillResult::new(skill).with_ttl_ms(STATIC_TTL_MS))
    }

    async fn list_resources(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Outcome<ListResourcesResult> {
        refuse_cursor(page)?;
        let policy = self.tenant(&context)?.session.policy();
        let fixed = resources::list_fixed(policy, dashboard::is_offered_to(&context, policy));
        Ok(ListResourcesResult::with_all_items(build(fixed)?).with_ttl_ms(STATIC_TTL_MS))
    }

    async fn list_resource_templates(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Outcome<ListResourceTemplatesResult> {
        refuse_cursor(page)?;
        let templates = resources::list_templates(self.tenant(&context)?.session.policy());
        Ok(
            ListResourceTemplatesResult::with_all_items(build(templates)?)
                .with_ttl_ms(STATIC_TTL_MS),
        )
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Outcome<ReadResourceResponse> {
        let contents = until_cancelled(
            &context,
            resources::read(self.tenant(&context)?, &request.uri),
        )
        .await?;
        Ok(contents.into())
    }

    async fn list_prompts(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Outcome<ListPromptsResult> {
        refuse_cursor(page)?;
        let prompts = prompts::list(self.tenant(&context)?.session.policy());
        Ok(ListPromptsResult::with_all_items(build(prompts)?).with_ttl_ms(STATIC_TTL_MS))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Outcome<GetPromptResponse> {
        let prompt = prompts::get(
            self.tenant(&context)?,
            &request.name,
            &request.arguments.unwrap_or_default(),
        )?;
        build::<GetPromptResult>(prompt).map(Into::into)
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Outcome<CompleteResult> {
        build(
            until_cancelled(
                &context,
                completions::complete(&self.0.completions, self.tenant(&context)?, request),
            )
            .await?,
        )
    }
}

/// rmcp only signals a cancellation. Dropping the work is what cancels it.
async fn until_cancelled<T>(
    context: &Context,
    work: impl Future<Output = Outcome<T>>,
) -> Outcome<T> {
    context
        .ct
        .run_until_cancelled(work)
        .await
        .unwrap_or_else(|| Err(ErrorData::internal_error("Cancelled.", None)))
}

/// Every list is one page: some clients read no further.
fn refuse_cursor(page: Option<PaginatedRequestParams>) -> Outcome<()> {
    match page
        .and_then(|page| page.cursor)
        .filter(|cursor| !cursor.is_empty())
    {
        Some(_) => Err(ErrorData::invalid_params(
            "Lists here have one page, so no cursor is valid.",
            None,
        )),
        None => Ok(()),
    }
}
