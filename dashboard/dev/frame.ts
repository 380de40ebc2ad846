// A small MCP Apps host in the browser, around the official bridge. Its tool calls go to `stage.ts`.

import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

/** What a host allows a page that asks for nothing. */
const POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'";

const post = async (path: string, body: object) => {
  const response = await fetch(path, { method: "POST", body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
};
const dark = matchMedia("(prefers-color-scheme: dark)");
const context = () => ({ theme: dark.matches ? ("dark" as const) : ("light" as const) });
const frame = document.createElement("iframe");
frame.title = "Dashboard";
frame.sandbox.add("allow-scripts");
document.body.append(frame);

const capabilities = { serverTools: {}, updateModelContext: { text: {} } };
const bridge = new AppBridge(null, { name: "stage", version: "1" }, capabilities, { hostContext: context() });
bridge.oncalltool = (params) => post("call", params);
bridge.onupdatemodelcontext = (params) => post("model", params);
bridge.onsizechange = ({ height }) => {
  frame.style.height = `${height}px`;
};
bridge.oninitialized = async () => {
  // `?projectId=shop` opens the page as a model would with that argument.
  const args = Object.fromEntries(new URLSearchParams(location.search));
  await bridge.sendToolInput({ arguments: args });
  await post("call", { name: "arcane_show_dashboard", arguments: args }).then(
    (result) => bridge.sendToolResult(result),
    () => bridge.sendToolCancelled({}),
  );
};
dark.onchange = () => bridge.setHostContext(context());
Object.assign(window, { bridge });

const view = frame.contentWindow as Window;
await bridge.connect(new PostMessageTransport(view, view));
const html = await (await fetch("page")).text();
frame.srcdoc = html.replace(
  "<head>",
  `<head><meta http-equiv="Content-Security-Policy" content="${POLICY}">`,
);
