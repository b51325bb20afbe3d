// Signing in and out, and actions that need it.

import { Refusal, isSignedIn, signIn, signOut } from "./api.js";
import { $, setText, toast } from "./dom.js";

let afterSignOut;

export function setUpAccount(onSignOut) {
  afterSignOut = onSignOut;
  $("account").onclick = () => (isSignedIn() ? forgetToken() : askForToken());
  $("sign-in-cancel").onclick = () => $("sign-in").close();
  $("sign-in-form").onsubmit = async (event) => {
    event.preventDefault();
    if (await tryToken($("token").value.trim())) $("sign-in").close();
  };
  addEventListener("hashchange", signInFromLink);
  showAccount();
  signInFromLink();
}

export function forgetToken() {
  signOut();
  showAccount();
  afterSignOut();
}

/** Runs an operator's action, signing in first if need be. What it returns or throws is shown. */
export async function operate(button, action) {
  if (button.ariaBusy === "true" || !(isSignedIn() || (await askForToken()))) return;
  button.ariaBusy = "true";
  try {
    const outcome = await action();
    if (outcome) toast(outcome);
  } catch (error) {
    if (error.status === 401) forgetToken();
    toast(explained(error), true);
  } finally {
    button.ariaBusy = "false";
  }
}

/** The link that `zonemesh up` prints. The token leaves the address bar at once. */
async function signInFromLink() {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  if (!(await tryToken(percentDecoded(token)))) askForToken();
}

function percentDecoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // A token may itself have a % in it.
  }
}

async function tryToken(token) {
  try {
    await signIn(token);
    setText($("sign-in-error"), "");
    showAccount();
    return true;
  } catch (error) {
    const wrong = error.status === 401;
    setText($("sign-in-error"), wrong ? "That is not this cluster's token." : explained(error));
    return false;
  }
}

function askForToken() {
  $("sign-in").showModal();
  return new Promise((resolve) => {
    $("sign-in").onclose = () => {
      $("token").value = "";
      resolve(isSignedIn());
    };
  });
}

function showAccount() {
  setText($("account"), isSignedIn() ? "Sign out" : "Sign in");
  $("avatars-need-token").hidden = isSignedIn();
}

const explained = (error) =>
  error instanceof Refusal ? `Refused: ${error.message}` : "The balancer did not answer.";
