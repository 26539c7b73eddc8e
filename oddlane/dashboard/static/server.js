// Talking to the API, and the page's own address.

const PATIENCE_MS = 15000;

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export async function ask(path, query, method = "GET", body = undefined) {
  // Relative to the page, for proxies, but without any password that its address holds.
  const url = new URL(address(`api/${path}`, query), location.origin + location.pathname);
  const response = await fetch(url, {
    method,
    headers: { "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Run `work` now and again after each pause, while the page is in sight, until `signal` aborts. */
export async function repeat(signal, pauseMs, work) {
  while (!signal.aborted) {
    // A lost connection is shown once, by the status poll, and the next round tries again.
    if (!document.hidden) await work().catch(console.debug);
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}

export function go(view, query) {
  location.hash = address(view, query);
}
