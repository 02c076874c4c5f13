// The few edits that the offline page previews, as svbrdf/material/edits.py makes them. The app needs none of this.
uniform float relief;
uniform float roughnessOffset;
uniform float brightness;
uniform float metal;  // 0 or 1, or below 0 for auto
uniform bool even;
uniform sampler2DArray evening;  // of packing.py, on a coarse grid: (log gain, roughness offset), and (tilt offset)

Material withBaseColor(Material m, vec3 color) {
  vec3 change = min(color, 1.0) - baseColor(m);
  m.diffuse = clamp(m.diffuse + change * (1.0 - m.metalness), 0.0, 1.0);
  m.specular = clamp(m.specular + change * m.metalness, 0.0, 1.0);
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
  if (even) {
    vec4 change = broadChange(uv, 0);
    m = withBaseColor(m, exp(change.rgb) * baseColor(m));
    m.roughness = clamp(m.roughness + change.a, 0.0, 1.0);
    m.normal = normalize(vec3(m.normal.xy / max(m.normal.z, 0.01) + broadChange(uv, 1).xy, 1.0));
    m.height = m.evened.x;
    m.metalness = m.evened.y;
  }
  m.normal = normalize(vec3(relief * m.normal.xy, max(m.normal.z, 1e-4)));
  // A height map is stored from black to white, so only the factor's sign shows in it.
  m.height = relief < 0.0 ? 1.0 - m.height : sign(relief) * m.height;
  m.roughness = clamp(m.roughness + roughnessOffset, 0.0, 1.0);
  vec3 color = baseColor(m);
  // The second term raises a black, which no factor would change.
  color = brightness * color + max(brightness - 1.0, 0.0) * max(0.005 - max(color.r, max(color.g, color.b)), 0.0);
  if (metal < 0.0) return withBaseColor(m, color);
  m.diffuse = min(color, 1.0) * (1.0 - metal);
  m.specular = mix(vec3(F0), min(color, 1.0), metal);
  m.metalness = metal;
  return m;
}
