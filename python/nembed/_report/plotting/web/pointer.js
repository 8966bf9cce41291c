// Mouse, pen and fingers on the map.

import { byId } from "nembed/dom.js";

const REACH = { mouse: 12, pen: 12, touch: 24 };
// A press that moves less than this is a click.
const LEAST_DRAG = 5;

export function listenToPointer(gestures) {
  const { state, camera } = gestures;
  const [map, button] = [byId("map"), byId("lasso")];
  const pressed = new Map();
  let [isLassoOn, start, action] = [false, null, null];

  const placeOf = ({ clientX, clientY }) => {
    const { left, top } = map.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  const pointAt = (event) =>
    gestures.pointAt(...placeOf(event), REACH[event.pointerType] ?? REACH.mouse);

  function actionOf(event) {
    if (isLassoOn || event.shiftKey) return "lasso";
    return camera.isSolid && event.buttons === 1 && !event.ctrlKey ? "turn" : "move";
  }

  function pinch(before, now, other) {
    const apart = ([x, y]) => Math.max(Math.hypot(x - other[0], y - other[1]), 1);
    camera.move((now[0] - before[0]) / 2, (now[1] - before[1]) / 2);
    camera.zoomAt(apart(now) / apart(before), (now[0] + other[0]) / 2, (now[1] + other[1]) / 2);
  }

  map.onpointerdown = (event) => {
    map.setPointerCapture(event.pointerId);
    start = placeOf(event);
    pressed.set(event.pointerId, start);
    action = pressed.size > 1 ? "move" : null;
  };
  map.onpointermove = (event) => {
    const [before, now] = [pressed.get(event.pointerId), placeOf(event)];
    if (!before) return gestures.preview(pointAt(event));
    if (!action) {
      if (Math.hypot(now[0] - start[0], now[1] - start[1]) < LEAST_DRAG) return;
      action = actionOf(event);
      gestures.preview(-1);
      gestures.dropLasso();
      if (action === "lasso") gestures.addCorner(...start);
    }
    pressed.set(event.pointerId, now);
    const other = [...pressed].find(([id]) => id !== event.pointerId)?.[1];
    if (other) pinch(before, now, other);
    else if (action === "lasso") gestures.addCorner(...now);
    else camera[action](now[0] - before[0], now[1] - before[1]);
  };
  map.onpointerup = (event) => {
    if (!pressed.delete(event.pointerId)) return;
    if (action === "lasso") gestures.closeLasso();
    else if (!action && event.button === 0) state.open(pointAt(event));
  };
  map.onpointercancel = (event) => {
    pressed.delete(event.pointerId);
    gestures.dropLasso();
  };
  map.onpointerleave = () => gestures.preview(-1);
  map.addEventListener("contextmenu", (event) => camera.isSolid && event.preventDefault());
  map.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      // A pinch on a touchpad arrives as a slow wheel with the control key.
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
      camera.zoomAt(Math.exp(-0.002 * pixels), ...placeOf(event));
    },
    { passive: false },
  );
  button.onclick = () => {
    isLassoOn = !isLassoOn;
    button.setAttribute("aria-pressed", isLassoOn);
    map.classList.toggle("drawing", isLassoOn);
  };
}
