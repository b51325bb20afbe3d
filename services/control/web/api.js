// The REST API, and the token that changes need.

const READ_TIMEOUT = 20000; // milliseconds for a read; a change may have to wait for a plan

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

// Session storage ends with the tab, and unlike a cookie is never sent by itself.
export const isSignedIn = () => sessionStorage.getItem("token") !== null;
export const signOut = () => sessionStorage.removeItem("token");

export async function signIn(token) {
  if (!/^[ -~]+$/.test(token)) throw new Refusal(401, "that is not this cluster's token");
  await call("GET", "token", { token });
  sessionStorage.setItem("token", token);
}

export const read = async (path) => (await call("GET", path)).json();

export async function change(method, path, body) {
  const token = sessionStorage.getItem("token");
  return (await call(method, path, { token, body })).json();
}

export const readWithToken = (path) => change("GET", path);

export async function readPositions() {
  const token = sessionStorage.getItem("token");
  const bytes = await (await call("GET", "positions?kinds=true", { token })).arrayBuffer();
  const count = bytes.byteLength / 17;
  return {
    ids: new BigUint64Array(bytes, 0, count),
    positions: new Float32Array(bytes, 8 * count, 2 * count),
    kinds: new Uint8Array(bytes, 16 * count),
  };
}

async function call(method, path, { token, body } = {}) {
  const response = await fetch(`v1/${path}`, {
    method,
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(body && { "Content-Type": "application/json" }),
    },
    body: body && JSON.stringify(body),
    cache: "no-store",
    signal: method === "GET" ? AbortSignal.timeout(READ_TIMEOUT) : null,
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `the balancer answered ${response.status}`);
}
