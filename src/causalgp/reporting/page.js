"use strict";

function draw(plot) {
  if (plot.data) return;
  const { data, layout } = JSON.parse(plot.dataset.chart);
  Plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: true, showTips: false });
}

// Charts are drawn as they come near the window, so that a long report opens at once.
const plots = document.querySelectorAll("[data-chart]");
const watcher = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)),
  { rootMargin: "1500px" },
);
plots.forEach((plot) => watcher.observe(plot));
addEventListener("beforeprint", () => plots.forEach((plot) => plot.closest("details:not([open])") || draw(plot)));

for (const controls of document.querySelectorAll(".slider")) {
  const [whole, slider, output] = controls.children;
  const captions = [output.value, ...JSON.parse(slider.dataset.captions).slice(1)];
  const parts = controls.parentElement.querySelectorAll("[data-frames]");
  const show = (frame) => {
    for (const part of parts) {
      part.setAttribute("display", part.dataset.frames.split(" ").includes(frame) ? "inline" : "none");
    }
    output.value = captions[frame];
    whole.setAttribute("aria-pressed", frame === "0");
  };
  for (const event of ["input", "pointerdown"]) slider.addEventListener(event, () => show(slider.value));
  whole.addEventListener("click", () => show("0"));
}

for (const part of document.querySelectorAll("[data-opens]")) {
  const fold = document.getElementById(part.dataset.opens);
  if (!fold) continue;
  part.style.cursor = "pointer";
  part.addEventListener("click", () => {
    for (let each = fold; each; each = each.parentElement.closest("details")) each.open = true;
    fold.querySelectorAll("[data-chart]").forEach(draw);
    fold.scrollIntoView({ block: "center" });
  });
}

async function picture(figure) {
  const plot = figure.querySelector("[data-chart]");
  if (plot) {
    draw(plot);
    return Plotly.toImage(plot, { format: "svg", width: 520, height: 320, imageDataOnly: true });
  }
  const copy = figure.querySelector("svg").cloneNode(true);
  copy.querySelectorAll('[display="none"]').forEach((part) => part.remove());
  return new XMLSerializer().serializeToString(copy);
}

for (const button of document.querySelectorAll("button.save")) {
  button.addEventListener("click", async () => {
    const figure = button.closest("figure");
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([await picture(figure)], { type: "image/svg+xml" }));
    link.download = `${figure.dataset.name.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80)}.svg`;
    link.click();
  });
}
