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
};

vec3 srgbToLinear(vec3 c) {
  return mix(pow((c + 0.055) / 1.055, vec3(2.4)), c / 12.92, lessThanEqual(c, vec3(0.04045)));
}

vec3 linearToSrgb(vec3 c) {
  return mix(1.055 * pow(c, vec3(1.0 / 2.4)) - 0.055, c * 12.92, lessThanEqual(c, vec3(0.0031308)));
}

Material texel(ivec2 at, bool repeats) {
  ivec2 size = textureSize(maps, 0).xy;
  at = repeats ? (at + size) % size : clamp(at, ivec2(0), size - 1);
  vec3 high = texelFetch(maps, ivec3(at, 0), 0).rgb, low = texelFetch(maps, ivec3(at, 1), 0).rgb;
  vec3 fine = (256.0 * high + low) / 257.0;
  vec2 disc = 2.0 * fine.xy - 1.0;
  return Material(
    normalize(vec3(2.0 * disc, 1.0 - dot(disc, disc))),
    srgbToLinear(texelFetch(maps, ivec3(at, 2), 0).rgb),
    fine.z,
    srgbToLinear(texelFetch(maps, ivec3(at, 3), 0).rgb),
    texelFetch(maps, ivec3(at, 4), 0).rg);
}

Material blend(Material a, Material b, float t) {
  return Material(
    normalize(mix(a.normal, b.normal, t)), mix(a.diffuse, b.diffuse, t),
    mix(a.roughness, b.roughness, t), mix(a.specular, b.specular, t), mix(a.height, b.height, t));
}

// Hardware filtering may round each byte of a 16-bit value by itself, so this is done after decoding.
Material bilinear(vec2 at, bool repeats) {
  ivec2 corner = ivec2(floor(at - 0.5));
  vec2 t = at - 0.5 - vec2(corner);
  return blend(
    blend(texel(corner, repeats), texel(corner + ivec2(1, 0), repeats), t.x),
    blend(texel(corner + ivec2(0, 1), repeats), texel(corner + ivec2(1, 1), repeats), t.x), t.y);
}
