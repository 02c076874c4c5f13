#version 300 es
// The first part of the viewer's shader: reading the layers that viewer.py packs.
precision highp float;
precision highp int;
precision highp sampler2DArray;

uniform sampler2DArray maps;

const float PI = 3.14159265358979;

struct Material {
  vec3 normal;
  vec3 diffuse;
  float roughness;
  vec3 specular;
  vec2 height;  // in 0..1: as it is, and evened out
  vec4 guide;  // of pack_for_shaping: the coarse slopes, the rate of roughness with contrast, and the mask
};

vec3 srgbToLinear(vec3 c) {
  return mix(pow((c + 0.055) / 1.055, vec3(2.4)), c / 12.92, lessThanEqual(c, vec3(0.04045)));
}

vec3 linearToSrgb(vec3 c) {
  return mix(1.055 * pow(c, vec3(1.0 / 2.4)) - 0.055, c * 12.92, lessThanEqual(c, vec3(0.0031308)));
}

vec3 twoBytes(ivec2 at, int layer) {
  return (256.0 * texelFetch(maps, ivec3(at, layer), 0).rgb + texelFetch(maps, ivec3(at, layer + 1), 0).rgb) / 257.0;
}

vec3 normalOf(vec2 stored) {
  vec2 disc = 2.0 * stored - 1.0;
  return normalize(vec3(2.0 * disc, 1.0 - dot(disc, disc)));
}

vec2 tiltOf(vec3 normal) { return normal.xy / max(normal.z, 0.01); }

Material texel(ivec2 at, bool repeats) {
  ivec2 size = textureSize(maps, 0).xy;
  at = repeats ? (at + size) % size : clamp(at, ivec2(0), size - 1);
  vec3 fine = twoBytes(at, 0);
  vec4 guide = vec4(0.0, 0.0, 0.0, 1.0);
  if (textureSize(maps, 0).z > 5) {
    vec3 stored = twoBytes(at, 5);
    guide = vec4(tiltOf(normalOf(stored.xy)), 2.0 * stored.z - 1.0, texelFetch(maps, ivec3(at, 7), 0).r);
  }
  return Material(
    normalOf(fine.xy),
    srgbToLinear(texelFetch(maps, ivec3(at, 2), 0).rgb),
    fine.z,
    srgbToLinear(texelFetch(maps, ivec3(at, 3), 0).rgb),
    texelFetch(maps, ivec3(at, 4), 0).rg,
    guide);
}

Material blend(Material a, Material b, float t) {
  return Material(
    normalize(mix(a.normal, b.normal, t)), mix(a.diffuse, b.diffuse, t),
    mix(a.roughness, b.roughness, t), mix(a.specular, b.specular, t), mix(a.height, b.height, t),
    mix(a.guide, b.guide, t));
}

// Hardware filtering may round each byte of a 16-bit value by itself, so this is done after decoding.
Material bilinear(vec2 at, bool repeats) {
  ivec2 corner = ivec2(floor(at - 0.5));
  vec2 t = at - 0.5 - vec2(corner);
  return blend(
    blend(texel(corner, repeats), texel(corner + ivec2(1, 0), repeats), t.x),
    blend(texel(corner + ivec2(0, 1), repeats), texel(corner + ivec2(1, 1), repeats), t.x), t.y);
}
