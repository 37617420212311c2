// Asks for a token. The address stays as it is, so that a shared link opens afterwards.
import { action, request } from "../api.js";
import { field, fill, heading, make, tick } from "../dom.js";

const INVALID = "That token is not valid.";

export function signInScreen(main, onSignedIn) {
  const message = make("p", { className: "bad", role: "alert" });
  const input = make("input", { type: "password", required: true, autocomplete: "current-password", oninput: () => fill(message) });
  const keep = make("input", { type: "checkbox" });

  async function signIn() {
    const token = input.value.trim();
    if (!/^[ -~]+$/.test(token)) return fill(message, INVALID);
    try {
      await request("usage", { token });
    } catch (error) {
      return fill(message, error.status === 401 ? INVALID : error.message);
    }
    (keep.checked ? localStorage : sessionStorage).setItem("token", token);
    onSignedIn();
  }

  fill(main, make("form", { className: "narrow", onsubmit: action(signIn) },
    heading("Sign in"),
    make("p", { className: "dim" }, "This server needs your team's token."),
    field("Token", input),
    tick("Stay signed in on this browser", keep),
    make("button", { className: "main" }, "Sign in"),
    message,
  ));
  input.focus();
}
