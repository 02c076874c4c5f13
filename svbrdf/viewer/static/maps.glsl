#version 300 es
// The first part of the viewer's shader: reading the layers that packing.py packs.
precision highp float;
precision highp int;
precision highp sampler2DArray;

uniform sampler2DArray maps;

const float PI = 3.14159265358979, F0 = 0.04;

struct Material {
  vec3 normal;
  vec3 diffuse;
  float roughness;
  vec3 specular;
  float height;  // in 0..1
  float metalness;
  float opacity;
  vec2 evened;  // the height and the metalness after evening out
};

// The last line of to_metalness, in svbrdf/material/metalness.py.
vec3 baseColor(Material m) {
  return clamp((1.0 + m.metalness) * m.diffuse + m.metalness * (m.specular - F0 * (1.0 - m.metalness)), 0.0, 1.0);
}

vec3 srgbToLinear(vec3 c) {
  return mix(pow((c + 0.055) / 1.055, vec3(2.4)), c / 12.92, lessThanEqual(c, vec3(0.04045)));
}

vec3 linearToSrgb(vec3 c) {
  return mix(1.055 * pow(c, vec3(1.0 / 2.4)) - 0.055, c * 12.92, lessThanEqual(c, vec3(0.0031308)));
}

vec3 layer(ivec2 at, int index) { return texelFetch(maps, ivec3(at, index), 0).rgb; }

Material texel(ivec2 at, bool repeats) {
  ivec3 size = textureSize(maps, 0);
  at = repeats ? (at + size.xy) % size.xy : clamp(at, ivec2(0), size.xy - 1);
  vec3 fine = (256.0 * layer(at, 0) + layer(at, 1)) / 257.0, grey = layer(at, 4);
  vec2 disc = 2.0 * fine.xy - 1.0;
  return Material(
    normalize(vec3(2.0 * disc, 1.0 - dot(disc, disc))), srgbToLinear(layer(at, 2)), fine.z, srgbToLinear(layer(at, 3)),
    grey.r, grey.g, grey.b, layer(at, size.z - 1).rg);
}

Material blend(Material a, Material b, float t) {
  return Material(
    normalize(mix(a.normal, b.normal, t)), mix(a.diffuse, b.diffuse, t),
    mix(a.roughness, b.roughness, t), mix(a.specular, b.specular, t), mix(a.height, b.height, t),
    mix(a.metalness, b.metalness, t), mix(a.opacity, b.opacity, t), mix(a.evened, b.evened, t));
}

// Hardware filtering may round each byte of a 16-bit value by itself, so this is done after decoding.
Material bilinear(vec2 at, bool repeats) {
  ivec2 corner = ivec2(floor(at - 0.5));
  vec2 t = at - 0.5 - vec2(corner);
  return blend(
    blend(texel(corner, repeats), texel(corner + ivec2(1, 0), repeats), t.x),
    blend(texel(corner + ivec2(0, 1), repeats), texel(corner + ivec2(1, 1), repeats), t.x), t.y);
}
