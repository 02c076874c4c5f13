// The last part of the viewer's shader: where a pixel meets the plane or the sphere, and what it shows there.
uniform vec2 resolution;  // of the canvas, in pixels
uniform vec3 window;      // the part of the frame on show: its corner and its side, in 0..1
uniform float tiles;      // repeats along each side
uniform int mode;
uniform bool sphere;
uniform bool environment;
uniform vec3 camera;
uniform float exposure;   // of the environment
out vec4 color;

// MODES of viewer.js. The first four are linear light, and the others are shown as they are stored.
const int LIT = 0, BASE_COLOR = 1, DIFFUSE = 2, SPECULAR = 3, NORMAL = 4, ROUGHNESS = 5, METALNESS = 6, HEIGHT = 7, OPACITY = 8;
const int MAX_SAMPLES = 4;  // along each side of a pixel
const float SPHERE_FILL = 0.94;
const vec3 BACKGROUND = vec3(0.025);
const float CHECKS = 32.0;  // across the canvas, of the board that shows through a cut-out

struct Hit {
  vec2 at;  // in texels
  vec3 point;
  mat3 axes;  // tangent, bitangent and normal
  vec3 toCamera;
};

// A whole number, so that the sphere has no seam but the material's own. The longer side covers about half a turn.
float tilesAround(vec2 size) {
  return tiles * round(2.0 * max(size.x, size.y) / size.x);
}

Hit hitPlane(vec2 frame, vec2 size) {
  vec3 point = vec3(vec2(2.0 * frame.x - 1.0, 1.0 - 2.0 * frame.y) * size / max(size.x, size.y), 0.0);
  return Hit(frame * tiles * size, point, mat3(1.0), normalize(camera - point));
}

// The unit sphere from far away, mapped by longitude and latitude with square texels at the equator.
Hit hitSphere(vec2 disc, vec2 size) {
  vec3 n = vec3(disc, sqrt(max(1.0 - dot(disc, disc), 1e-8))), tangent = normalize(vec3(n.z, 0.0, -n.x));
  vec2 turns = vec2(atan(n.x, n.z), -asin(n.y)) / (2.0 * PI);
  vec2 at = mod(size / 2.0 + turns * tilesAround(size) * size.x, size);
  return Hit(at, n, mat3(tangent, cross(n, tangent), n), vec3(0.0, 0.0, 1.0));
}

vec3 shade(Material m, Hit hit) {
  if (mode == BASE_COLOR) return baseColor(m);
  if (mode == METALNESS) return vec3(m.metalness);
  if (mode == OPACITY) return vec3(m.opacity);
  if (mode == DIFFUSE) return m.diffuse;
  if (mode == SPECULAR) return m.specular;
  if (mode == NORMAL) return (m.normal + 1.0) / 2.0;
  if (mode == ROUGHNESS) return vec3(m.roughness);
  if (mode == HEIGHT) return vec3(m.height);
  m.normal = hit.axes * m.normal;
  if (environment) return exposure * underEnvironment(m, hit.axes[2], hit.toCamera);
  return underPointLight(m, hit.point, hit.axes[2], hit.toCamera);
}

void main() {
  vec2 size = vec2(textureSize(maps, 0).xy);
  vec2 pixel = vec2(gl_FragCoord.x, resolution.y - gl_FragCoord.y) - 0.5;
  float tilesAcross = sphere ? tilesAround(size) / (PI * SPHERE_FILL) : tiles;
  float texelsPerPixel = tilesAcross * window.z * size.x / resolution.x;
  bool repeats = sphere || tiles > 1.0, reduced = texelsPerPixel > 1.01, isLight = mode < NORMAL;
  // Averaging the maps would make a bumpy surface look smooth, so a pixel averages shaded texels instead.
  int most = environment && mode == LIT ? MAX_SAMPLES - 1 : MAX_SAMPLES;
  int samples = clamp(int(ceil(texelsPerPixel - 0.01)), sphere ? 2 : 1, most);
  vec2 check = floor((pixel + 0.5) * CHECKS / resolution.x);
  vec3 sum = vec3(0.0), board = BACKGROUND * (1.0 + mod(check.x + check.y, 2.0));
  for (int i = 0; i < samples * samples; i++) {
    vec2 within = (vec2(i % samples, i / samples) + 0.5) / float(samples);
    vec2 frame = window.xy + window.z * (pixel + within) / resolution;
    vec2 disc = vec2(2.0 * frame.x - 1.0, 1.0 - 2.0 * frame.y) / SPHERE_FILL;
    if (sphere && dot(disc, disc) >= 1.0) {
      sum += isLight ? BACKGROUND : linearToSrgb(BACKGROUND);
      continue;
    }
    Hit hit;
    if (sphere) hit = hitSphere(disc, size);
    else hit = hitPlane(frame, size);
    Material m;
    if (reduced) m = texel(ivec2(hit.at), repeats);
    else m = bilinear(hit.at, repeats);
    vec3 shaded = clamp(shade(applyEdits(m, fract(hit.at / size)), hit), 0.0, 1.0);
    sum += mode == LIT ? mix(board, shaded, m.opacity) : shaded;
  }
  vec3 mean = sum / float(samples * samples);
  color = vec4(isLight ? linearToSrgb(mean) : mean, 1.0);
}
