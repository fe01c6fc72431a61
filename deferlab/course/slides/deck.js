const slides = [...document.querySelectorAll("section")];
const STEPS = { ArrowRight: 1, ArrowDown: 1, PageDown: 1, " ": 1, ArrowLeft: -1, ArrowUp: -1, PageUp: -1 };

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.code === "KeyN") document.body.classList.toggle("with-notes");
  if (!(event.key in STEPS)) return;
  event.preventDefault();
  slides[Math.round(scrollY / innerHeight) + STEPS[event.key]]?.scrollIntoView();
});

// Shrink whatever is taller than its slide.
function fit() {
  for (const slide of slides) {
    const body = slide.querySelector(":scope > div");
    body.style.zoom = 1;
    body.style.zoom = Math.min(1, (slide.clientHeight * 0.94 - body.offsetTop) / body.offsetHeight);
  }
}
for (const event of ["load", "resize", "beforeprint"]) addEventListener(event, fit);
