// The material viewer: panes of WebGL 2 under one light. The markup is in templates/viewer_parts.html.
"use strict";

const MODES = ["lit", "normal", "diffuse", "roughness", "specular"];
const TILES = 3;
const MAX_ZOOM = 32;
const MAX_CANVAS_SIDE = 2048;
const KEY_STEP = 0.1; // surface units
const FULL_SCREEN_TRIANGLE = `#version 300 es
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.0, 1.0); }`;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// The layers are data, not pictures, so the browser must not apply a colour profile to them.
function decodeLayer(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const options = { colorSpaceConversion: "none", premultiplyAlpha: "none" };
  return createImageBitmap(new Blob([bytes], { type: "image/png" }), options);
}

/** One canvas, which holds one material at a time. */
class Pane {
  constructor(canvas, shader) {
    this.canvas = canvas;
    this.shader = shader;
    this.packed = null;
    this.uploaded = null;
    // Keeping the buffer lets "Save image as" work on the canvas.
    this.gl = canvas.getContext("webgl2", { alpha: false, antialias: false, preserveDrawingBuffer: true });
    if (!this.gl) throw new Error("The viewer needs WebGL 2, which this browser does not offer.");
    this.compile();
  }

  compile() {
    const gl = this.gl;
    this.program = gl.createProgram();
    for (const [type, source] of [[gl.VERTEX_SHADER, FULL_SCREEN_TRIANGLE], [gl.FRAGMENT_SHADER, this.shader]]) {
      const shader = gl.createShader(type);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      if (!gl.getShaderParameter(shader, gl.COMPILE_STATUS)) throw new Error(gl.getShaderInfoLog(shader));
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    if (!gl.getProgramParameter(this.program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(this.program));
    gl.useProgram(this.program);
    this.texture = this.uploaded = null;
  }

  async load(packed) {
    const gl = this.gl;
    this.packed = packed;
    if (packed === this.uploaded || gl.isContextLost()) return;
    const limit = gl.getParameter(gl.MAX_TEXTURE_SIZE);
    if (Math.max(packed.width, packed.height) > limit) {
      throw new Error(`This device shows at most ${limit} pixels a side: make the page with --max-size ${limit}.`);
    }
    const layers = await Promise.all(packed.layers.map(decodeLayer));
    // Another material may have been asked for while these were decoding.
    if (packed === this.packed) {
      gl.deleteTexture(this.texture);
      this.texture = gl.createTexture();
      gl.bindTexture(gl.TEXTURE_2D_ARRAY, this.texture);
      gl.texStorage3D(gl.TEXTURE_2D_ARRAY, 1, gl.RGBA8, packed.width, packed.height, layers.length);
      layers.forEach((layer, index) =>
        gl.texSubImage3D(gl.TEXTURE_2D_ARRAY, 0, 0, 0, index, layer.width, layer.height, 1, gl.RGBA, gl.UNSIGNED_BYTE, layer));
      this.canvas.style.setProperty("--aspect", packed.width / packed.height);
      this.uploaded = packed;
    }
    layers.forEach((layer) => layer.close());
  }

  /** Half the width and half the height of the surface, whose longer side spans -1 to 1. */
  get extent() {
    const { width, height } = this.uploaded;
    return [width / Math.max(width, height), height / Math.max(width, height)];
  }

  draw({ light, camera, intensity, window, tiles, mode, minRoughness }) {
    const { gl, canvas } = this;
    const box = canvas.getBoundingClientRect();
    if (!this.uploaded || !box.width || gl.isContextLost()) return;
    const scale = Math.min(devicePixelRatio, MAX_CANVAS_SIDE / Math.max(box.width, box.height));
    const [width, height] = [box.width, box.height].map((side) => Math.max(1, Math.round(side * scale)));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const at = (name) => gl.getUniformLocation(this.program, name);
    gl.viewport(0, 0, width, height);
    gl.uniform2f(at("resolution"), width, height);
    gl.uniform3fv(at("window"), window);
    gl.uniform1f(at("tiles"), tiles);
    gl.uniform1i(at("mode"), mode);
    gl.uniform3fv(at("light"), light);
    gl.uniform3fv(at("camera"), camera);
    gl.uniform1f(at("intensity"), intensity);
    gl.uniform1f(at("minRoughness"), minRoughness);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }
}

/** The panes and the controls under `root`. Its `data-state` is "loading", "ready" or "failed". */
class Viewer {
  constructor(root) {
    this.root = root;
    this.settings = JSON.parse(root.querySelector(".viewer-settings").textContent);
    this.form = root.querySelector("form");
    this.panes = null;
    this.pending = false;
    this.resetView();
    this.form.addEventListener("input", () => this.requestDraw());
    this.form.addEventListener("reset", () => {
      this.resetView();
      this.requestDraw();
    });
  }

  resetView() {
    this.highlight = [0, 0]; // where a flat surface mirrors the light into the camera
    this.window = [0, 0, 1]; // left, top and side of what is on show, in 0..1
  }

  /** Show one packed material in each pane. */
  async show(materials) {
    this.root.dataset.state = "loading";
    try {
      this.panes ??= [...this.root.querySelectorAll("canvas")].map((canvas) => this.attach(canvas));
      await Promise.all(this.panes.map((pane, index) => pane.load(materials[index])));
      this.draw();
      if (this.panes.every((pane) => pane.uploaded === pane.packed)) this.root.dataset.state = "ready";
    } catch (error) {
      this.fail(error);
    }
  }

  fail(error) {
    this.root.dataset.state = "failed";
    this.root.querySelector(".viewer-error").textContent = error.message;
  }

  attach(canvas) {
    const pane = new Pane(canvas, this.settings.shader);
    for (const type of ["pointerdown", "pointermove"]) canvas.addEventListener(type, (event) => this.aim(pane, event));
    canvas.addEventListener("wheel", (event) => this.zoom(pane, event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.nudge(pane, event));
    // A browser restores a lost context only if the page asks for it in this way.
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    canvas.addEventListener("webglcontextrestored", () => {
      pane.compile();
      this.show(this.panes.map((each) => each.packed));
    });
    new ResizeObserver(() => this.requestDraw()).observe(canvas);
    return pane;
  }

  /** The pointer's place in the canvas and in the whole frame, both in 0..1 from the top left. */
  locate(pane, event) {
    const box = pane.canvas.getBoundingClientRect();
    const local = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    return { local, frame: local.map((value, axis) => this.window[axis] + this.window[2] * value) };
  }

  aim(pane, event) {
    if (!pane.uploaded) return;
    const [u, v] = this.locate(pane, event).frame;
    this.highlight = [(2 * u - 1) * pane.extent[0], (1 - 2 * v) * pane.extent[1]];
    this.requestDraw();
  }

  zoom(pane, event) {
    event.preventDefault();
    const { local, frame } = this.locate(pane, event);
    const side = clamp(this.window[2] * Math.exp(clamp(event.deltaY, -200, 200) / 400), 1 / MAX_ZOOM, 1);
    this.window = [...frame.map((value, axis) => clamp(value - side * local[axis], 0, 1 - side)), side];
    this.aim(pane, event);
  }

  nudge(pane, event) {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    if (!step || !pane.uploaded) return;
    event.preventDefault();
    this.highlight = pane.extent.map((half, axis) => clamp(this.highlight[axis] + KEY_STEP * step[axis], -half, half));
    this.requestDraw();
  }

  requestDraw() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      this.draw();
    });
  }

  draw() {
    const controls = this.form.elements;
    const { distance, minRoughness } = this.settings;
    const height = Number(controls.height.value);
    // Rounded as the readout is, so that `svbrdf render` with those numbers gives this picture.
    const round = (value) => Number(value.toFixed(3));
    const light = [...this.highlight.map((value) => value * (1 + height / distance)), height].map(round);
    // A light that is lowered is also dimmed, so that the surface under it keeps its brightness.
    const intensity = round(this.settings.intensity * 2 ** Number(controls.exposure.value) * (height / distance) ** 2);
    const camera = [0, 0, distance];
    const tiles = controls.tile.checked ? TILES : 1;
    const mode = MODES.indexOf(controls.mode.value);
    for (const pane of this.panes ?? []) {
      pane.draw({ light, camera, intensity, window: this.window, tiles, mode, minRoughness });
    }
    this.root.querySelector(".viewer-scene").textContent = `--light ${light} --camera ${camera} --intensity ${intensity}`;
  }
}
