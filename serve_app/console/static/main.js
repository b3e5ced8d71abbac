import { loadAccount } from "./api.js";
import { button } from "./kit/controls.js";
import { fill, h } from "./kit/dom.js";
import { toaster } from "./kit/toast.js";
import { empty } from "./kit/widgets.js";
import { signInPage } from "./pages/sign-in.js";
import { session } from "./session.js";
import { showShell } from "./shell.js";
import { applyTheme } from "./theme.js";

const root = h(".root");

async function start() {
  if (!session.key) return fill(root, signInPage(start));
  try {
    await loadAccount();
  } catch (error) {
    return fill(
      root,
      h(
        "main.alone",
        empty("overview", "The console cannot start", error.message, button("Try again", start, "primary")),
      ),
    );
  }
  showShell(root);
}

applyTheme();
fill(document.body, root, toaster);
start();
