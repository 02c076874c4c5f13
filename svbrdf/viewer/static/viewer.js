// The material viewer: panes of WebGL 2 under one light. The markup is in templates/viewer_parts.html.
"use strict";

const MODES = ["lit", "basecolor", "diffuse", "specular", "normal", "roughness", "metalness", "height", "opacity"];
const UNEDITED = { relief: 1, roughness: 0, brightness: 1, metal: "auto", even: false };
const TILES = 3;
const MAX_ZOOM = 32;
const MAX_CANVAS_SIDE = 2048;
const KEY_STEP = 0.1; // surface units
const TURN = [1.2, 0.5]; // radians of the environment for each surface unit, across and up
const FULL_SCREEN_TRIANGLE = `#version 300 es
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.0, 1.0); }`;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const round = (value) => Number(value.toFixed(3));

function decodeBytes(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

// The layers are data, not pictures, so the browser must not apply a colour profile to them.
function decodeLayer(base64) {
  const options = { colorSpaceConversion: "none", premultiplyAlpha: "none" };
  return createImageBitmap(new Blob([decodeBytes(base64)], { type: "image/png" }), options);
}

/** By columns: a turn about +Y that takes +Z to the right, then one about +X that takes it up. */
function rotation(yaw, pitch) {
  const [cy, sy, cp, sp] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
  return [cy, -sy * sp, -sy * cp, 0, cp, -sp, sy, cy * sp, cy * cp];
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
    this.setters = this.findSetters();
    this.texture = this.uploaded = null;
  }

  /** [name, function of a list of numbers] for each uniform that is no texture. */
  findSetters() {
    const { gl, program } = this;
    const methods = {
      [gl.BOOL]: "uniform1iv", [gl.INT]: "uniform1iv",
      [gl.FLOAT]: "uniform1fv", [gl.FLOAT_VEC2]: "uniform2fv", [gl.FLOAT_VEC3]: "uniform3fv",
    };
    const count = gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS);
    return Array.from({ length: count }, (_, index) => gl.getActiveUniform(program, index))
      .filter(({ type }) => type !== gl.SAMPLER_2D_ARRAY)
      .map(({ name, type }) => {
        const at = gl.getUniformLocation(program, name);
        const set = (numbers) => (type === gl.FLOAT_MAT3 ? gl.uniformMatrix3fv(at, false, numbers) : gl[methods[type]](at, numbers));
        return [name.replace("[0]", ""), set];
      });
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
      if (packed.evening) this.loadEvening(packed.evening);
      this.uploaded = packed;
    }
    layers.forEach((layer) => layer.close());
  }

  loadEvening({ width, height, values }) {
    const gl = this.gl;
    gl.activeTexture(gl.TEXTURE1);
    gl.bindTexture(gl.TEXTURE_2D_ARRAY, gl.createTexture());
    // A float texture counts as incomplete, and reads as zero, unless its filters are the nearest.
    for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(gl.TEXTURE_2D_ARRAY, filter, gl.NEAREST);
    const floats = new Float32Array(decodeBytes(values).buffer);
    gl.texImage3D(gl.TEXTURE_2D_ARRAY, 0, gl.RGBA32F, width, height, 2, 0, gl.RGBA, gl.FLOAT, floats);
    gl.activeTexture(gl.TEXTURE0);
    gl.uniform1i(gl.getUniformLocation(this.program, "evening"), 1);
  }

  /** Half the width and half the height of what is on show, whose longer side spans -1 to 1. */
  get extent() {
    const { width, height } = this.uploaded;
    return this.sphere ? [1, 1] : [width / Math.max(width, height), height / Math.max(width, height)];
  }

  /** `uniforms` has the shader's names. */
  draw(uniforms) {
    const { gl, canvas } = this;
    if (!this.uploaded || gl.isContextLost()) return;
    this.sphere = uniforms.sphere;
    canvas.style.setProperty("--aspect", this.extent[0] / this.extent[1]);
    const box = canvas.getBoundingClientRect();
    if (!box.width) return;
    const scale = Math.min(devicePixelRatio, MAX_CANVAS_SIDE / Math.max(box.width, box.height));
    const [width, height] = [box.width, box.height].map((side) => Math.max(1, Math.round(side * scale)));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const values = { ...uniforms, resolution: [width, height] };
    for (const [name, set] of this.setters) set([values[name]].flat(2).map(Number));
    gl.viewport(0, 0, width, height);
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
    this.edits = UNEDITED;
    this.resetView();
    this.form.addEventListener("input", () => this.requestDraw());
    this.form.addEventListener("reset", () => {
      this.resetView();
      this.requestDraw();
    });
  }

  resetView() {
    this.highlight = this.settings.highlight ?? [0, 0]; // where a flat surface mirrors the light into the camera
    this.kept = this.highlight; // where it goes back to when the pointer leaves for a control
    this.window = [0, 0, 1]; // left, top and side of what is on show, in 0..1
  }

  /** Show one packed material in each pane. */
  async show(materials) {
    this.root.dataset.state = "loading";
    try {
      this.panes ??= [...this.root.querySelectorAll("canvas")].map((canvas) => this.attach(canvas));
      await Promise.all(this.panes.map((pane, index) => pane.load(materials[index])));
      this.offerOpacity(materials.some(({ hasOpacity }) => hasOpacity));
      this.draw();
      if (this.panes.every((pane) => pane.uploaded === pane.packed)) this.root.dataset.state = "ready";
    } catch (error) {
      this.fail(error);
    }
  }

  offerOpacity(offered) {
    const option = this.form.querySelector("[value=opacity]");
    option.disabled = option.parentElement.hidden = !offered;
    if (option.checked && !offered) this.form.elements.mode.value = "lit";
  }

  fail(error) {
    this.root.dataset.state = "failed";
    this.root.querySelector(".viewer-error").textContent = error.message;
  }

  attach(canvas) {
    const pane = new Pane(canvas, this.settings.shader);
    const fingers = new Map(); // the latest event of each finger on the canvas
    const follow = (event) => {
      const before = [...fingers.values()];
      if (event.pointerType === "touch") fingers.set(event.pointerId, event);
      if (fingers.size < 2) this.aim(pane, event);
      else if (before.length === fingers.size) this.pinch(pane, before, [...fingers.values()]);
    };
    for (const type of ["pointerdown", "pointermove"]) canvas.addEventListener(type, follow);
    canvas.addEventListener("pointerleave", (event) => {
      fingers.delete(event.pointerId);
      this.highlight = this.kept;
      this.requestDraw();
    });
    canvas.addEventListener("wheel", (event) => this.scroll(pane, event), { passive: false });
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
    if (event.buttons) this.kept = this.highlight;
    this.requestDraw();
  }

  /** Magnify by `factor`, and bring what was under the pointer `from` under the pointer `to`. */
  zoom(pane, factor, from, to) {
    const [{ frame }, { local }] = [this.locate(pane, from), this.locate(pane, to)];
    const side = clamp(this.window[2] / factor, 1 / MAX_ZOOM, 1);
    this.window = [...frame.map((value, axis) => clamp(value - side * local[axis], 0, 1 - side)), side];
    this.requestDraw();
  }

  scroll(pane, event) {
    event.preventDefault();
    this.zoom(pane, Math.exp(-clamp(event.deltaY, -200, 200) / 400), event, event);
    this.aim(pane, event);
  }

  pinch(pane, before, after) {
    const gap = ([a, b]) => Math.max(1, Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY));
    const middle = ([a, b]) => ({ clientX: (a.clientX + b.clientX) / 2, clientY: (a.clientY + b.clientY) / 2 });
    this.zoom(pane, gap(after) / gap(before), middle(before), middle(after));
  }

  nudge(pane, event) {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    if (!step || !pane.uploaded) return;
    event.preventDefault();
    this.highlight = pane.extent.map((half, axis) => clamp(this.highlight[axis] + KEY_STEP * step[axis], -half, half));
    this.kept = this.highlight;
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

  /** Rounded as the readout is, so that `svbrdf render` with those numbers gives this picture. */
  pointLight(sphere, height, exposure) {
    const { distance } = this.settings;
    const [x, y] = this.highlight;
    // Over the sphere, the light stands straight above the point under the pointer.
    const above = [x, y, Math.sqrt(Math.max(1 - x * x - y * y, 0))];
    const light = sphere
      ? above.map((value) => (value * (1 + height)) / Math.hypot(...above))
      : [x * (1 + height / distance), y * (1 + height / distance), height];
    // A light that is lowered is also dimmed, so that the surface under it keeps its brightness.
    const intensity = this.settings.intensity * exposure * (height / distance) ** 2;
    return { light: light.map(round), camera: [0, 0, distance], intensity: round(intensity) };
  }

  draw() {
    const controls = this.form.elements;
    const [sphere, environment] = [controls.shape.value === "sphere", controls.lighting.value === "environment"];
    const exposure = 2 ** Number(controls.exposure.value);
    const scene = this.pointLight(sphere, Number(controls.height.value), exposure);
    const { relief, roughness, brightness, metal, even } = this.edits;
    const uniforms = {
      ...scene, ...this.settings.environment, sphere, environment, exposure,
      turn: rotation(...this.highlight.map((value, axis) => value * TURN[axis])),
      window: this.window,
      tiles: controls.tile.checked ? TILES : 1,
      mode: MODES.indexOf(controls.mode.value),
      minRoughness: this.settings.minRoughness,
      relief, brightness, even, roughnessOffset: roughness, metal: ["no", "yes"].indexOf(metal),
    };
    for (const pane of this.panes ?? []) pane.draw(uniforms);
    controls.height.disabled = environment;
    controls.shownHeight.value = controls.height.valueAsNumber.toFixed(2);
    controls.shownExposure.value = `${controls.exposure.value > 0 ? "+" : ""}${controls.exposure.valueAsNumber.toFixed(1)} EV`;
    for (const caption of this.root.querySelectorAll("[data-mode]")) caption.hidden = caption.dataset.mode !== controls.mode.value;
    const readout = this.root.querySelector(".viewer-scene");
    readout.textContent = `--light ${scene.light} --camera ${scene.camera} --intensity ${scene.intensity}`;
    readout.style.visibility = sphere || environment ? "hidden" : ""; // `svbrdf render` has neither.
  }
}
