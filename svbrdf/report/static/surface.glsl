#version 300 es
// The surface in texture space under one point light: svbrdf/render/brdf.py and shading.py, term for term.
precision highp float;
precision highp int;
precision highp sampler2DArray;

uniform sampler2DArray maps;  // the layers that viewer.py packs
uniform vec2 resolution;      // of the canvas, in pixels
uniform vec3 window;          // the part of the frame on show: its corner and its side, in 0..1
uniform float tiles;          // repeats along each side
uniform int mode;             // index into MODES of viewer.js
uniform vec3 light;
uniform vec3 camera;
uniform float intensity;
uniform float minRoughness;
out vec4 color;

const float PI = 3.14159265358979;
const int MAX_SAMPLES = 4;  // along each side of a pixel

struct Material {
  vec3 normal;
  vec3 diffuse;
  float roughness;
  vec3 specular;
};

vec3 srgbToLinear(vec3 c) {
  return mix(pow((c + 0.055) / 1.055, vec3(2.4)), c / 12.92, lessThanEqual(c, vec3(0.04045)));
}

vec3 linearToSrgb(vec3 c) {
  return mix(1.055 * pow(c, vec3(1.0 / 2.4)) - 0.055, c * 12.92, lessThanEqual(c, vec3(0.0031308)));
}

Material texel(ivec2 at) {
  ivec2 size = textureSize(maps, 0).xy;
  at = tiles > 1.0 ? (at + size) % size : clamp(at, ivec2(0), size - 1);
  vec3 high = texelFetch(maps, ivec3(at, 0), 0).rgb, low = texelFetch(maps, ivec3(at, 1), 0).rgb;
  vec3 fine = (256.0 * high + low) / 257.0;
  vec2 disc = 2.0 * fine.xy - 1.0;
  return Material(
    normalize(vec3(2.0 * disc, 1.0 - dot(disc, disc))),
    srgbToLinear(texelFetch(maps, ivec3(at, 2), 0).rgb),
    fine.z,
    srgbToLinear(texelFetch(maps, ivec3(at, 3), 0).rgb));
}

Material blend(Material a, Material b, float t) {
  return Material(
    normalize(mix(a.normal, b.normal, t)), mix(a.diffuse, b.diffuse, t),
    mix(a.roughness, b.roughness, t), mix(a.specular, b.specular, t));
}

// Hardware filtering may round each byte of a 16-bit value by itself, so this is done after decoding.
Material bilinear(vec2 at) {
  ivec2 corner = ivec2(floor(at - 0.5));
  vec2 t = at - 0.5 - vec2(corner);
  return blend(
    blend(texel(corner), texel(corner + ivec2(1, 0)), t.x),
    blend(texel(corner + ivec2(0, 1)), texel(corner + ivec2(1, 1)), t.x), t.y);
}

// f(l, v), without the cosine.
vec3 brdf(Material m, vec3 l, vec3 v) {
  vec3 n = m.normal, h = normalize(l + v);
  float r = max(m.roughness, minRoughness), alpha = r * r, k = alpha / 2.0;
  // For unit vectors 1 - n.h = |n - h|^2 / 2, which stays exact as h nears n.
  float versine = min(dot(n - h, n - h) / 2.0, 1.0);
  float bracket = versine * (2.0 - versine) + alpha * alpha * (1.0 - versine) * (1.0 - versine);
  float D = alpha * alpha / (PI * bracket * bracket);
  float V = 1.0 / ((max(dot(n, l), 0.0) * (1.0 - k) + k) * (max(dot(n, v), 0.0) * (1.0 - k) + k));
  float vh = max(dot(v, h), 0.0);
  vec3 F = m.specular + (1.0 - m.specular) * exp2((-5.55473 * vh - 6.98316) * vh);
  return m.diffuse * (1.0 - m.specular) / PI + D * F * V / 4.0;
}

vec3 shade(Material m, vec3 point) {
  if (mode == 1) return (m.normal + 1.0) / 2.0;
  if (mode == 2) return m.diffuse;
  if (mode == 3) return vec3(m.roughness);
  if (mode == 4) return m.specular;
  vec3 offset = light - point, l = normalize(offset);
  return brdf(m, l, normalize(camera - point)) * max(dot(m.normal, l), 0.0) * intensity / dot(offset, offset);
}

void main() {
  vec2 size = vec2(textureSize(maps, 0).xy);
  vec2 pixel = vec2(gl_FragCoord.x, resolution.y - gl_FragCoord.y) - 0.5;
  float texelsPerPixel = tiles * window.z * size.x / resolution.x;
  // Averaging the maps would make a bumpy surface look smooth, so a pixel averages shaded texels instead.
  int samples = clamp(int(ceil(texelsPerPixel - 0.01)), 1, MAX_SAMPLES);
  vec3 sum = vec3(0.0);
  for (int i = 0; i < samples * samples; i++) {
    vec2 within = (vec2(i % samples, i / samples) + 0.5) / float(samples);
    vec2 frame = window.xy + window.z * (pixel + within) / resolution;
    vec2 at = frame * tiles * size;
    vec3 point = vec3(vec2(2.0 * frame.x - 1.0, 1.0 - 2.0 * frame.y) * size / max(size.x, size.y), 0.0);
    Material m;
    if (samples > 1) m = texel(ivec2(at));
    else m = bilinear(at);
    sum += clamp(shade(m, point), 0.0, 1.0);
  }
  vec3 mean = sum / float(samples * samples);
  color = vec4(mode == 1 || mode == 3 ? mean : linearToSrgb(mean), 1.0);
}
