// A real OpenID provider on loopback, and the browser of a person who signs in at it.

import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import type { TestContext } from "node:test";
import type {
  OAuthClientProvider,
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import Provider from "oidc-provider";
import { listen } from "./server.ts";

export const SCOPE = "arcane";
export const CA_FILE = certificate("ca.pem");
const CALLBACK = "http://127.0.0.1/callback";

/** Gives the issuer. Its login page takes any name with any password. */
export async function startProvider(t: TestContext, tokenSeconds: number): Promise<string> {
  const server = createServer({
    cert: readFileSync(certificate("localhost.pem")),
    key: readFileSync(certificate("localhost-key.pem")),
  });
  const issuer = `https://localhost:${await listen(t, server)}`;
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const provider = new Provider(issuer, {
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    scopes: ["openid", "offline_access", SCOPE],
    issueRefreshToken: () => true,
    ttl: { AccessToken: tokenSeconds },
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_, audience) => ({ audience, scope: SCOPE, accessTokenFormat: "jwt" }),
      },
    },
  });
  server.on("request", provider.callback());
  t.after(() => server.closeAllConnections());
  return issuer;
}

/** What an MCP client keeps of one person's sign-in. */
export class Person implements OAuthClientProvider {
  readonly name: string;
  readonly redirectUrl = CALLBACK;
  readonly clientMetadata = {
    redirect_uris: [CALLBACK],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "none",
  };
  /** What the provider sent the browser back with. */
  callback = new URLSearchParams();
  /** All that the provider has issued, the newest last. */
  readonly issued: StoredOAuthTokens[] = [];
  #client?: StoredOAuthClientInformation;
  #discovered?: OAuthDiscoveryState;
  #verifier = "";

  constructor(name: string) {
    this.name = name;
  }

  clientInformation = () => this.#client;
  codeVerifier = () => this.#verifier;
  discoveryState = () => this.#discovered;
  tokens = () => this.issued.at(-1);

  saveClientInformation(client: StoredOAuthClientInformation): void {
    this.#client = client;
  }

  saveCodeVerifier(verifier: string): void {
    this.#verifier = verifier;
  }

  saveDiscoveryState(discovered: OAuthDiscoveryState): void {
    this.#discovered = discovered;
  }

  saveTokens(tokens: StoredOAuthTokens): void {
    this.issued.push(tokens);
  }

  /** Follows the redirects, and sends the form of each page: first the login, then the consent. */
  async redirectToAuthorization(start: URL): Promise<void> {
    const cookies = new Map<string, string>();
    let [url, body] = [start, undefined as URLSearchParams | undefined];
    while (!url.href.startsWith(CALLBACK)) {
      const headers = { cookie: [...cookies.values()].join("; ") };
      const response = await fetch(url, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
      for (const cookie of response.headers.getSetCookie())
        cookies.set(cookie.replace(/=.*/, ""), cookie.replace(/;.*/, ""));
      const [location, page] = [response.headers.get("location"), await response.text()];
      const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
      if (location) [url, body] = [new URL(location, url), undefined];
      else if (prompt) body = new URLSearchParams({ prompt, login: this.name, password: "any" });
      else throw new Error(`The sign-in stopped at ${url}:\n${page}`);
    }
    this.callback = url.searchParams;
  }
}

function certificate(name: string): string {
  return join(import.meta.dirname, "../../http/certificates", name);
}
