// Radiance towards the camera. The BRDF and the point light are svbrdf/render/brdf.py and shading.py, term for term.
uniform float minRoughness;
uniform vec3 light;
uniform float intensity;

const int LAMPS = 3;
const int SKY_SAMPLES = 16;
uniform mat3 turn;  // from the environment's axes to the camera's
uniform vec3 sky;
uniform vec3 ground;
uniform vec3 lampDirection[LAMPS];
uniform vec3 lampIrradiance[LAMPS];
uniform float lampSpread[LAMPS];

float alphaOf(Material m) {
  float r = max(m.roughness, minRoughness);
  return r * r;
}

float distribution(vec3 n, vec3 h, float alpha) {
  // For unit vectors 1 - n.h = |n - h|^2 / 2, which stays exact as h nears n.
  float versine = min(dot(n - h, n - h) / 2.0, 1.0);
  float bracket = versine * (2.0 - versine) + alpha * alpha * (1.0 - versine) * (1.0 - versine);
  return alpha * alpha / (PI * bracket * bracket);
}

float visibility(vec3 n, vec3 l, vec3 v, float alpha) {
  float k = alpha / 2.0;
  return 1.0 / ((max(dot(n, l), 0.0) * (1.0 - k) + k) * (max(dot(n, v), 0.0) * (1.0 - k) + k));
}

vec3 fresnel(float vh, vec3 specular) {
  return specular + (1.0 - specular) * exp2((-5.55473 * vh - 6.98316) * vh);
}

// f (n.l), for light whose direction has a standard deviation of `spread` radians about l. That spreads the half
// vector by half as much, and alpha squared is about twice a variance.
vec3 reflected(Material m, vec3 l, vec3 v, float spread) {
  vec3 n = m.normal, h = normalize(l + v);
  float alpha = alphaOf(m), D = distribution(n, h, sqrt(alpha * alpha + spread * spread / 2.0));
  vec3 F = fresnel(max(dot(v, h), 0.0), m.specular);
  return (m.diffuse * (1.0 - m.specular) / PI + D * F * visibility(n, l, v, alpha) / 4.0) * max(dot(n, l), 0.0);
}

// A mapped normal can face a light that is behind the shape.
float unshadowed(vec3 shapeNormal, vec3 l) {
  return smoothstep(-0.15, 0.0, dot(shapeNormal, l));
}

vec3 underPointLight(Material m, vec3 point, vec3 shapeNormal, vec3 v) {
  vec3 offset = light - point, l = normalize(offset);
  return reflected(m, l, v, 0.0) * unshadowed(shapeNormal, l) * intensity / dot(offset, offset);
}

vec3 underEnvironment(Material m, vec3 shapeNormal, vec3 v) {
  vec3 n = m.normal, up = turn[1];
  vec3 sum = m.diffuse * (1.0 - m.specular) * mix(ground, sky, (1.0 + dot(n, up)) / 2.0);
  for (int i = 0; i < LAMPS; i++) {
    vec3 l = turn * lampDirection[i];
    sum += reflected(m, l, v, lampSpread[i]) * unshadowed(shapeNormal, l) * lampIrradiance[i];
  }
  // Half vectors drawn from D (n.h), on a spiral. The horizon is blurred by the gap between them, or it would band.
  float alpha = alphaOf(m), blur = 0.02 + alpha;
  vec3 x = normalize(cross(abs(n.y) < 0.999 ? vec3(0.0, 1.0, 0.0) : vec3(1.0, 0.0, 0.0), n)), y = cross(n, x);
  for (int i = 0; i < SKY_SAMPLES; i++) {
    float u = (float(i) + 0.5) / float(SKY_SAMPLES), angle = 2.39996323 * float(i);
    vec3 h = normalize(n + alpha * sqrt(u / (1.0 - u)) * (cos(angle) * x + sin(angle) * y)), l = reflect(-v, h);
    float vh = max(dot(v, h), 0.0);
    vec3 weight = fresnel(vh, m.specular) * visibility(n, l, v, alpha) * max(dot(n, l), 0.0) * vh / dot(n, h);
    sum += weight * mix(ground, sky, smoothstep(-blur, blur, dot(l, up))) / float(SKY_SAMPLES);
  }
  return sum;
}
