import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { onTestFinished } from "vitest";

/** Serves on loopback until the test ends, and gives the origin. */
export async function listenOnLoopback(listener, host = "127.0.0.1") {
  const server = createServer(listener).listen(0, host);
  await once(server, "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://${host}:${(server.address() as any).port}`;
}

/** A real provider. Its login page takes any subject, and `people` has each one's claims. `open` registers the client. */
export async function startProvider(people) {
  let provider, handle;
  async function interact(request, response) {
    const { params } = await provider.interactionDetails(request, response);
    const accountId = new URL(request.url, issuer).searchParams.get("who");
    if (accountId === null)
      return response.setHeader("content-type", "text/html").end('<form><input name="who"></form>');
    if (!(accountId in people))
      return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    return provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }
  // Another site than the service's, as a provider is.
  const issuer = await listenOnLoopback(
    (request, response) => (request.url.startsWith("/interaction/") ? interact : handle)(request, response),
    "127.0.0.2",
  );
  function open(redirect_uris) {
    provider = new Provider(issuer, {
      clients: [{ client_id: "desk", client_secret: "a secret", redirect_uris }],
      claims: { email: ["email", "email_verified"], profile: ["name"] },
      features: { devInteractions: { enabled: false } },
      ttl: { AccessToken: 60, Grant: 60, IdToken: 60, Interaction: 60, Session: 60 },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
    });
    handle = provider.callback();
  }
  return { issuer, open };
}
