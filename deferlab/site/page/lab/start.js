// Check the browser, start a Python, and load JupyterLab meanwhile.

import { byPreference, whatIsMissing } from "../support.js";
import { plugins } from "./plugins.js";
import { Pythons } from "./pythons.js";

export async function start(site) {
  const address = new URL(location);
  const languages = Object.keys(site.editions);
  const asked = [address.searchParams.get("lang"), address.searchParams.get("path")?.split("/")[0]];
  const language = asked.find((code) => languages.includes(code)) ?? byPreference(languages)[0];
  const { tag, text, menus } = site.editions[language];
  const notice = document.getElementById("deferlab-notice");
  const missing = await whatIsMissing();
  document.documentElement.lang = tag;
  notice.textContent = text[missing ?? "loading"];
  if (missing) return;

  address.searchParams.set("lang", language);
  address.searchParams.set("workspace", language); // each edition has its own open tabs
  history.replaceState(null, "", address);
  const base = new URL(site.root).pathname;
  const lab = base + site.lab;
  document.getElementById("jupyter-config-data").textContent = JSON.stringify({
    ...site.jupyter,
    baseUrl: base,
    appUrl: `${base}lab`,
    fullStaticUrl: `${lab}build`,
    fullLabextensionsUrl: `${lab}extensions`,
    settingsUrl: `${lab}build/schemas`,
    themesUrl: `${site.lab}build/themes`,
    settingsOverrides: { ...site.jupyter.settingsOverrides, "@jupyterlab/translation-extension:plugin": { locale: menus } },
  });

  // JupyterLab takes an extension as a container of Module Federation, which lends it JupyterLab's modules.
  const course = { site, language, text, pythons: new Pythons(site, language) };
  let shared;
  const borrow = async (name) => (await Object.values(shared[name])[0].get())();
  (window._JUPYTERLAB ??= {}).deferlab = {
    init: (scope) => (shared = scope),
    get: () => plugins(course, borrow).then((list) => () => list),
  };
  const script = Object.assign(document.createElement("script"), { src: `${lab}build/lab/bundle.js` });
  script.onerror = () => (notice.textContent = text.not_started);
  document.head.append(script);
}
