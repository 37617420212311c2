// Draws shapes into parts of one canvas, with WebGL 2.
import { ATTRIBUTES, RELIEF, SHAPE } from "./shaders.js";

const GREY = 0.78;

export class Renderer {
  constructor(gl) {
    this.gl = gl;
    [this.shapes, this.relief] = [SHAPE, RELIEF].map((sources) => this.#program(sources));
    [this.colors, this.depths] = [1, 2].map((unit) => this.#texture(unit, gl.NEAREST, gl.NEAREST, [1, 1]));
    this.blank = this.#texture(0, gl.NEAREST, gl.NEAREST, [0, 0]);
    gl.texStorage2D(gl.TEXTURE_2D, 1, gl.RGBA8, 1, 1);
    this.buffer = gl.createFramebuffer();
    gl.enable(gl.SCISSOR_TEST);
  }

  // Gives a function that puts the program in use, and returns a function from a uniform's name to its location.
  #program(sources) {
    const { gl } = this;
    const program = gl.createProgram();
    [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].forEach((kind, n) => {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, sources[n]);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    });
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
    const locations = {};
    return () => {
      gl.useProgram(program);
      return (name) => (locations[name] ??= gl.getUniformLocation(program, name));
    };
  }

  // A new texture, left bound. `wraps` are numbered as in `gauge3d/geometry/mesh.py`.
  #texture(unit, shrinking, growing, wraps) {
    const { gl } = this;
    const [texture, modes] = [gl.createTexture(), [gl.REPEAT, gl.CLAMP_TO_EDGE, gl.MIRRORED_REPEAT]];
    gl.activeTexture(gl.TEXTURE0 + unit);
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, shrinking);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, growing);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, modes[wraps[0]]);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, modes[wraps[1]]);
    return texture;
  }

  // Moves a shape's parts to the GPU. The model has the rest of the shape's facts, and must be freed.
  load({ parts, ...facts }) {
    const { gl } = this;
    const arrays = gl.createVertexArray();
    gl.bindVertexArray(arrays);
    const buffers = Object.entries(ATTRIBUTES).filter(([name]) => name in parts).map(([name, [location, width]]) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.bufferData(gl.ARRAY_BUFFER, parts[name], gl.STATIC_DRAW);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, width, name === "colors" ? gl.UNSIGNED_BYTE : gl.FLOAT, name === "colors", 0, 0);
      return buffer;
    });
    const textured = facts.runs?.filter((run) => run.image) ?? [];
    for (const run of textured) {
      run.texture = this.#texture(0, gl.LINEAR_MIPMAP_LINEAR, gl.LINEAR, run.wraps);
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, parts[run.image]);
      gl.generateMipmap(gl.TEXTURE_2D);
    }
    function free() {
      gl.deleteVertexArray(arrays);
      for (const buffer of buffers) gl.deleteBuffer(buffer);
      for (const { texture } of textured) gl.deleteTexture(texture);
    }
    return { ...facts, arrays, free, plain: !parts.colors && !parts.values };
  }

  // Starts a picture of so many pixels.
  begin(width, height) {
    const { gl } = this;
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.buffer);
    if (this.size !== (this.size = `${width} ${height}`)) {
      Object.assign(gl.canvas, { width, height });
      for (const [unit, texture, attachment, inner, format, type] of [
        [1, this.colors, gl.COLOR_ATTACHMENT0, gl.RGBA8, gl.RGBA, gl.UNSIGNED_BYTE],
        [2, this.depths, gl.DEPTH_ATTACHMENT, gl.DEPTH_COMPONENT24, gl.DEPTH_COMPONENT, gl.UNSIGNED_INT],
      ]) {
        gl.activeTexture(gl.TEXTURE0 + unit);
        gl.texImage2D(gl.TEXTURE_2D, 0, inner, width, height, 0, format, type, null);
        gl.framebufferTexture2D(gl.FRAMEBUFFER, attachment, gl.TEXTURE_2D, texture, 0);
      }
    }
    gl.scissor(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.clear(gl.COLOR_BUFFER_BIT);
  }

  // `pane` is a rectangle in pixels from the bottom left, and `span` the shares of its width between which to draw.
  // Only the first `most` points of a cloud are drawn, enlarged to cover as much. `spacing` is the gap to cover.
  draw(model, camera, pane, span, { most, spacing, top }) {
    const { gl } = this;
    const [left, right] = span.map((share) => Math.round(pane.x + share * pane.width));
    const [count, pixel] = [Math.min(model.count, most), camera.pixel(pane)];
    const pointSize = model.runs ? 1 : Math.min(Math.max((spacing / pixel) * Math.sqrt(model.count / count), 1), 64);
    gl.viewport(pane.x, pane.y, pane.width, pane.height);
    gl.scissor(left, pane.y, right - left, pane.height);

    let uniform = this.shapes();
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.buffer);
    gl.enable(gl.DEPTH_TEST);
    gl.bindVertexArray(model.arrays);
    gl.vertexAttrib3f(ATTRIBUTES.colors[0], GREY, GREY, GREY);
    gl.uniformMatrix4fv(uniform("matrix"), true, camera.matrix(model, pane));
    gl.uniform1f(uniform("pointSize"), pointSize);
    gl.uniform1f(uniform("top"), model.worst ? top : 0);
    gl.activeTexture(gl.TEXTURE0);
    for (const run of model.runs ?? [{ start: 0, count }]) {
      gl.bindTexture(gl.TEXTURE_2D, run.texture ?? this.blank);
      gl.uniform1i(uniform("textured"), Boolean(run.texture));
      gl.drawArrays(model.runs ? gl.TRIANGLES : gl.POINTS, run.start, run.count);
    }

    uniform = this.relief();
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.disable(gl.DEPTH_TEST);
    gl.bindVertexArray(null);
    gl.uniform1i(uniform("colors"), 1);
    gl.uniform1i(uniform("depths"), 2);
    gl.uniform1f(uniform("reach"), Math.ceil(pointSize));
    gl.uniform1f(uniform("depthInPixels"), camera.depth / pixel);
    gl.uniform1f(uniform("strength"), model.plain ? 0.85 : model.runs ? 0.4 : 0.2); // Faint, where colours tell something.
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }
}
