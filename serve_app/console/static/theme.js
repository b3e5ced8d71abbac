// Light or dark: the system's, until the reader picks the other.

const NAME = "retentive.theme";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(NAME) ?? "";
}

export function switchTheme() {
  if (localStorage.getItem(NAME)) localStorage.removeItem(NAME);
  else localStorage.setItem(NAME, matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
  applyTheme();
}
