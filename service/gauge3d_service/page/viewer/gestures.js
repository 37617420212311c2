// Moves the camera by mouse, touch and keyboard.
export const HELP = "Drag or use the arrow keys to orbit; with Shift, or two fingers, to pan. Scroll, pinch, or press + and − to zoom.";

const RADIANS_PER_PIXEL = 0.008;
const ARROWS = { ArrowLeft: [-25, 0], ArrowRight: [25, 0], ArrowUp: [0, -25], ArrowDown: [0, 25] };
const ZOOMS = { "+": 1.25, "=": 1.25, "-": 0.8 };

// `move` takes a function of the camera and of the rectangle of the pane that an event came from.
export function listen(stage, move) {
  const pointers = new Map();
  const drag = (x, y, pans) => (camera, pane) => (pans ? camera.pan(x, y, pane) : camera.orbit(x * RADIANS_PER_PIXEL, y * RADIANS_PER_PIXEL));
  const zoomAt = (factor, x, y) => (camera, pane) => camera.zoom(factor, x - pane.x - pane.width / 2, y - pane.y - pane.height / 2, pane);

  stage.onpointerdown = (event) => {
    if (event.target.localName === "input") return;
    event.target.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
  };
  stage.onpointerup = stage.onpointercancel = (event) => pointers.delete(event.pointerId);
  stage.onpointermove = (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    pointers.set(event.pointerId, event);
    const [x, y] = [event.clientX - last.clientX, event.clientY - last.clientY];
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    if (!other) return move(drag(x, y, event.shiftKey || event.buttons > 1), event);
    const apart = ({ clientX, clientY }) => Math.hypot(clientX - other.clientX, clientY - other.clientY) || 1;
    move(drag(x / 2, y / 2, true), event);
    move(zoomAt(apart(event) / apart(last), (event.clientX + other.clientX) / 2, (event.clientY + other.clientY) / 2), event);
  };
  stage.oncontextmenu = (event) => event.preventDefault();
  stage.addEventListener("wheel", (event) => {
    event.preventDefault();
    move(zoomAt(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event.clientX, event.clientY), event);
  }, { passive: false });
  stage.onkeydown = (event) => {
    if (event.target !== stage || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) move(drag(...ARROWS[event.key], event.shiftKey), event);
    else if (event.key in ZOOMS) move((camera, pane) => camera.zoom(ZOOMS[event.key], 0, 0, pane), event);
    else return;
    event.preventDefault();
  };
}
