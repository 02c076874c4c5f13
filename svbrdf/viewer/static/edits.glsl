// svbrdf/material/metalness.py and edits.py, formula for formula. What evening.py does comes from report/editor.py.
uniform float relief;
uniform float roughnessOffset;
uniform float brightness;
uniform float fineRelief;
uniform float coarseRelief;
uniform float roughnessContrast;
uniform float meanRoughness;
uniform float saturation;
uniform float warmth;
uniform float metal;  // 0 or 1, or below 0 for auto
uniform bool even;
uniform sampler2DArray evening;  // on a coarse grid: (log gain, roughness offset), and (tilt offset)

const float F0 = 0.04;

float luminance(vec3 c) { return dot(c, vec3(0.2126, 0.7152, 0.0722)); }
float largest(vec3 c) { return max(c.r, max(c.g, c.b)); }

// Base colour, and metalness in the fourth channel.
vec4 toMetalness(Material m, bool authored) {
  float excess = max(luminance(m.specular) - F0, 0.0), b = luminance(m.diffuse) + excess - F0;
  float root = (sqrt(b * b + 4.0 * F0 * excess) - b) / (2.0 * F0);
  float weakest = -largest(-m.specular), strongest = largest(m.specular);
  bool unlikeDielectric = authored
    ? max(strongest - F0, F0 - weakest) > 0.003
    : (strongest > 2.0 * weakest && strongest > 0.05) || strongest > 0.085;
  float beyond = clamp((strongest - 0.05) / (0.17 - 0.05), 0.0, 1.0);
  float limit = authored ? float(excess > 0.003) : beyond * beyond;
  float metalness = largest(m.diffuse) < 2e-4 && unlikeDielectric ? 1.0 : clamp(root, 0.0, limit);
  vec3 color = (1.0 + metalness) * m.diffuse + metalness * (m.specular - F0 * (1.0 - metalness));
  return vec4(clamp(color, 0.0, 1.0), metalness);
}

vec3 recoloured(vec3 color) {
  color = max(mix(vec3(luminance(color)), color, saturation), 0.0);
  vec3 tinted = color * exp(0.35 * warmth * vec3(1.0, 0.0, -1.0));
  color = tinted * luminance(color) / max(luminance(tinted), 1e-9);
  // The second term raises a black, which no factor would change.
  return min(brightness * color + max(brightness - 1.0, 0.0) * max(0.005 - largest(color), 0.0), 1.0);
}

// `base` is from toMetalness.
Material withBaseColor(Material m, vec4 base, vec3 color) {
  m.diffuse = clamp(m.diffuse + (color - base.rgb) * (1.0 - base.a), 0.0, 1.0);
  m.specular = clamp(m.specular + (color - base.rgb) * base.a, 0.0, 1.0);
  return m;
}

// Linear between the cells' centres, and on past the outer ones.
vec4 broadChange(vec2 uv, int layer) {
  ivec2 cells = textureSize(evening, 0).xy;
  vec2 place = uv * vec2(cells) - 0.5;
  vec2 first = clamp(floor(place), vec2(0.0), vec2(max(cells - 2, 0)));
  ivec2 a = ivec2(first), b = min(a + 1, cells - 1);
  vec2 t = place - first;
  return mix(
    mix(texelFetch(evening, ivec3(a.x, a.y, layer), 0), texelFetch(evening, ivec3(b.x, a.y, layer), 0), t.x),
    mix(texelFetch(evening, ivec3(a.x, b.y, layer), 0), texelFetch(evening, ivec3(b.x, b.y, layer), 0), t.x), t.y);
}

Material applyEdits(Material m, vec2 uv) {
  Material given = m;
  if (even) {
    vec4 change = broadChange(uv, 0), base = toMetalness(m, false);
    m = withBaseColor(m, base, min(exp(change.rgb) * base.rgb, 1.0));
    m.roughness = clamp(m.roughness + change.a, 0.0, 1.0);
    m.normal = normalize(vec3(tiltOf(m.normal) + broadChange(uv, 1).xy, 1.0));
    m.height.x = m.height.y;
  }
  if (fineRelief != 1.0 || coarseRelief != 1.0) {
    m.normal = normalize(vec3(coarseRelief * m.guide.xy + fineRelief * (tiltOf(m.normal) - m.guide.xy), 1.0));
  }
  m.normal = normalize(vec3(relief * m.normal.xy, max(m.normal.z, 1e-4)));
  // A height map is stored from black to white, so only the factor's sign shows in it.
  m.height.x = relief < 0.0 ? 1.0 - m.height.x : sign(relief) * m.height.x;
  float rate = roughnessContrast > 1.0 ? m.guide.z : m.roughness - meanRoughness;
  m.roughness = clamp(clamp(m.roughness + (roughnessContrast - 1.0) * rate, 0.0, 1.0) + roughnessOffset, 0.0, 1.0);
  if (metal >= 0.0 || brightness != 1.0 || saturation != 1.0 || warmth != 0.0) {
    vec4 base = toMetalness(m, false);
    vec3 color = recoloured(base.rgb);
    m = withBaseColor(m, base, color);
    if (metal >= 0.0) {
      m.diffuse = color * (1.0 - metal);
      m.specular = mix(vec3(F0), color, metal);
    }
  }
  if (m.guide.w < 1.0) m = blend(given, m, m.guide.w);
  return m;
}
