// The script of the preview's page.

import "./preview.css";
import type { Stage, Update } from "./messages";

declare function acquireVsCodeApi(): { postMessage(message: "ready"): void; setState(state: Stage): void };

const host = acquireVsCodeApi();
const picture = document.querySelector("img");
const caption = document.querySelector("p");

if (picture && caption) {
  window.addEventListener("message", ({ data: { stage, png, hasFailed, problem } }: MessageEvent<Update>) => {
    host.setState(stage);
    if (png !== null) {
      picture.src = `data:image/png;base64,${png}`;
      picture.alt = `The picture that ${stage.entry} draws`;
      picture.hidden = false;
    }
    document.body.classList.toggle("failing", hasFailed);
    if (problem === null) {
      caption.textContent = png === null ? "Drawing…" : stage.entry;
    } else {
      caption.textContent = hasFailed && png !== null ? `Out of date: ${problem}` : problem;
    }
  });
  host.postMessage("ready");
}
