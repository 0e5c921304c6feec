// The label form's keyboard shortcuts, suggestions and author cookie. Listeners are added once.
(() => {
  if (window.driftgateLabelling) return;
  window.driftgateLabelling = true;

  const DOUBLE_CLICK_MS = 500;
  const FORM = ".st-key-label-form";
  const PLACES = `${FORM} [class*='st-key-places-'] input`;
  const button = (name) => document.querySelector(`${FORM} [class*='st-key-${name}-'] button`);
  const swallow = (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  const on = (type, listener) => document.addEventListener(type, listener, true);

  // Until the server answers a press, the form still belongs to the old crash, and a key meant for
  // the next would relabel it. A double click would also label the next crash unseen.
  const presses = () => document.getElementById("dg-places")?.dataset.presses;
  let last = { at: -Infinity };
  const isBusy = (event) =>
    presses() === last.presses &&
    (event.timeStamp - last.at < DOUBLE_CLICK_MS ||
      !document.querySelector("[data-test-script-state=notRunning]"));
  on("click", (event) => {
    const pressed = event.target.closest(`:is(${FORM}, [class*='st-key-verdict-']) button`);
    if (!pressed) return;
    const unsure = pressed === button("unsure");
    const again = unsure && last.unsure && event.timeStamp - last.at < DOUBLE_CLICK_MS;
    if (event.detail > 1 || again || isBusy(event)) return swallow(event);
    if (pressed.closest("[data-testid=stFormSubmitButton]")) {
      last = { at: event.timeStamp, presses: presses(), unsure };
    }
  });

  on("keydown", (event) => {
    const form = document.querySelector(FORM);
    if (!form || event.ctrlKey || event.metaKey || event.altKey) return;
    const { target } = event;
    const key = event.key.length > 1 ? event.key : event.key.toLowerCase();
    if (key === "Enter" && form.contains(target) && (event.repeat || isBusy(event))) {
      return swallow(event);
    }
    if (target.closest("input:not([type=checkbox]), textarea, [role=listbox], [role=dialog]")) {
      if (key === "Escape" && form.contains(target)) target.blur();
      if (key === "Enter" && form.contains(target)) last = { at: event.timeStamp, presses: presses() };
      return;
    }
    const pills = [...form.querySelectorAll("[class*='st-key-category-'] button")];
    // Enter keeps its usual meaning on any other control.
    const free = pills.includes(target) || !target.closest("a, button, summary, input");
    const actions = { Enter: free && button("next"), "?": button("unsure"), n: button("skip") };
    const pressed = /^[1-9]$/.test(key) ? pills[key - 1] : actions[key];
    if (!pressed && key !== "l") return;
    swallow(event);
    if (event.repeat || isBusy(event)) return;
    if (pressed) pressed.click();
    if (pills.includes(pressed)) pressed.focus();
    if (key === "l") form.querySelector(PLACES).focus();
  });

  // The browser's own suggestions never replace what was typed, unless one is picked.
  const suggest = ({ target }) => {
    const list = document.getElementById("dg-places");
    if (!list || !target.matches(PLACES)) return;
    target.setAttribute("list", list.id);
    const earlier = target.value.match(/^.*;\s*/)?.[0] ?? "";
    for (const option of list.options) option.value = earlier + option.dataset.place;
  };
  on("focusin", suggest);
  on("input", suggest);

  // The author is kept in a cookie. In the URL, a shared link would carry its sender's name.
  on("input", ({ target }) => {
    if (!target.matches(".st-key-author-field input")) return;
    const name = encodeURIComponent(target.value);
    document.cookie = `driftgate_author=${name}; max-age=31536000; path=/; samesite=strict`;
  });
})();
