const TIMEOUT_MS = 30_000;
const NO_SERVER = "The server does not answer. Start the command again in your terminal.";

// A failure has the server's own fields. `isLasting` is false if trying again may help.
export async function api(name, parameters = {}, body = undefined) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let response;
  try {
    response = await fetch(apiAddress(name, parameters), { ...post, signal: AbortSignal.timeout(TIMEOUT_MS) });
  } catch {
    throw new Error(NO_SERVER);
  }
  const content = await response.json().catch(() => null);
  if (response.ok && content) return content;
  const message = content?.error ?? `The server failed with status ${response.status}. Its terminal may say why.`;
  const isLasting = response.status >= 400 && response.status < 500;
  throw Object.assign(new Error(message), content, { isLasting });
}

export function apiAddress(name, parameters) {
  return `api/${name}?${new URLSearchParams(parameters)}`;
}
