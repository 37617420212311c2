// The one camera of all the panes. It has no perspective, and its lengths are in the files' own units.
const { sin, cos, min, max, PI } = Math;
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const sum = (...terms) => [0, 1, 2].map((n) => terms.reduce((total, [factor, vector]) => total + factor * vector[n], 0));
const axis = (n) => [0, 1, 2].map((other) => Number(other === n));
const DEPTH = 100; // In radii.

export class Camera {
  // It looks at the shape's broadest side, as the server's pictures do.
  constructor({ centre, radius, sides }) {
    const facing = sides.lastIndexOf(min(...sides));
    Object.assign(this, { centre, radius, sides, front: axis(facing), top: axis(facing === 1 ? 2 : 1) });
    this.reset();
  }

  reset() {
    Object.assign(this, { target: this.centre, turn: PI / 9, tilt: PI / 18, zoomed: 1, sliced: false });
    const { right, up } = this.axes();
    this.fit = [right, up].map((way) => this.radius * max(dot(way.map(Math.abs), this.sides), 0.1));
  }

  // `toward` points from the target to the eye.
  axes() {
    const level = sum([cos(this.turn), this.front], [sin(this.turn), cross(this.top, this.front)]);
    const [toward, right] = [sum([cos(this.tilt), level], [sin(this.tilt), this.top]), cross(this.top, level)];
    return { right, up: cross(toward, right), toward };
  }

  // The length that one pixel of a pane covers.
  pixel({ width, height }) {
    return (2.1 * max(this.fit[0] / width, this.fit[1] / height)) / this.zoomed;
  }

  orbit(x, y) {
    this.turn -= x;
    this.tilt = min(max(this.tilt + y, -PI / 2), PI / 2);
  }

  // Moves the picture right and down by so many pixels.
  pan(x, y, pane) {
    const { right, up } = this.axes();
    this.target = sum([1, this.target], [-x * this.pixel(pane), right], [y * this.pixel(pane), up]);
  }

  // What lies `x` and `y` pixels from the pane's middle stays there.
  zoom(factor, x, y, pane) {
    this.pan(-x, -y, pane);
    this.zoomed = min(max(this.zoomed * factor, 1e-3), 1e5);
    this.pan(x, y, pane);
  }

  // Looks straight at a place on a surface, and cuts away what would hide it or show through a hole there.
  visit(place, facing, zoomed) {
    this.turn = Math.atan2(dot(facing, cross(this.top, this.front)), dot(facing, this.front));
    this.tilt = Math.asin(min(max(dot(facing, this.top), -1), 1));
    Object.assign(this, { target: place, zoomed, sliced: true });
  }

  // The range of depths that is drawn, with the target in its middle. A slice thickens as the camera backs away.
  get depth() {
    return this.radius * (this.sliced && this.zoomed > 1 ? 2.4 / this.zoomed : DEPTH);
  }

  // The matrix from a shape's own positions to clip space. It is made in doubles, so that far coordinates stay exact.
  matrix({ centre, radius }, pane) {
    const [{ right, up, toward }, offset, pixel] = [this.axes(), sum([1, centre], [-1, this.target]), this.pixel(pane)];
    const rows = [[right, 2 / (pixel * pane.width)], [up, 2 / (pixel * pane.height)], [toward, -2 / this.depth]];
    return [...rows.flatMap(([way, scale]) => [...way.map((part) => part * scale * radius), scale * dot(way, offset)]), 0, 0, 0, 1];
  }
}
