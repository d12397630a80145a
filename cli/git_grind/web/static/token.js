// The token. Local storage belongs to one port of a host, whereas a cookie would reach an agent's server too.

const root = document.documentElement;

export const isUnlocked = () => root.hasAttribute("data-unlocked");

// Keeps the token that the server has just accepted, and takes it out of the address. False for a wrong one.
export function takeToken() {
  const address = new URL(location);
  if (root.hasAttribute("data-has-token")) localStorage.token = address.searchParams.get("token");
  const isWrong = address.searchParams.has("token") && root.matches("[data-can-act]:not([data-has-token])");
  address.searchParams.delete("token");
  history.replaceState(history.state, "", address);
  root.toggleAttribute("data-unlocked", root.hasAttribute("data-can-act") && Boolean(localStorage.token));
  return !isWrong;
}

export async function fetchWithToken(address, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.token}` };
  const response = await fetch(address, { ...options, headers, signal: AbortSignal.timeout(30_000) });
  if (response.status === 403) {
    delete localStorage.token; // It has been replaced, or is that of another repository's board.
    root.removeAttribute("data-unlocked");
  }
  return response;
}
