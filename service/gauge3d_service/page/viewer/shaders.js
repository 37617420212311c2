// Nine even steps of viridis, the colours of the server's maps.
export const RAMP = ["#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725"];
export const ATTRIBUTES = { positions: [0, 3], colors: [1, 3], uvs: [2, 2], values: [3, 1] }; // Each one's location and width.

const HEAD = "#version 300 es\nprecision highp float;\n";
const vector = (color) => `vec3(${[1, 3, 5].map((at) => (parseInt(color.slice(at, at + 2), 16) / 255).toFixed(4))})`;

// The first pass draws a shape's colours and depths. With `top` above 0, its values are coloured by the ramp.
export const SHAPE = [
  `${HEAD}
  layout(location = 0) in vec3 position;
  layout(location = 1) in vec3 color;
  layout(location = 2) in vec2 uv;
  layout(location = 3) in float value;
  uniform mat4 matrix;
  uniform float pointSize;
  out vec3 tint;
  out vec3 place;
  void main() {
    gl_Position = matrix * vec4(position, 1);
    gl_PointSize = pointSize;
    tint = color;
    place = vec3(uv.x, 1.0 - uv.y, value);
  }`,
  `${HEAD}
  const vec3 RAMP[9] = vec3[](${RAMP.map(vector)});
  uniform sampler2D image;
  uniform bool textured;
  uniform float top;
  in vec3 tint;
  in vec3 place;
  out vec4 color;
  void main() {
    color = vec4(tint, 1);
    if (textured) color.rgb *= texture(image, place.xy).rgb;
    if (top > 0.0) {
      float along = 8.0 * clamp(place.z / top, 0.0, 1.0);
      int below = min(int(along), 7);
      color.rgb = mix(RAMP[below], RAMP[below + 1], along - float(below));
    }
  }`,
];

// The second darkens each pixel whose neighbours are nearer, which shows relief without normals.
export const RELIEF = [
  `${HEAD}
  void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }`,
  `${HEAD}
  uniform sampler2D colors;
  uniform highp sampler2D depths;
  uniform float reach;
  uniform float depthInPixels;
  uniform float strength;
  out vec4 color;
  float depthAt(vec2 offset) { return texture(depths, (gl_FragCoord.xy + reach * offset) / vec2(textureSize(depths, 0))).r; }
  void main() {
    color = texelFetch(colors, ivec2(gl_FragCoord.xy), 0);
    vec4 around = vec4(depthAt(vec2(1, 0)), depthAt(vec2(-1, 0)), depthAt(vec2(0, 1)), depthAt(vec2(0, -1)));
    float slope = length(max(depthAt(vec2(0)) - around, 0.0)) * depthInPixels / reach;
    color.rgb *= 1.0 - strength * slope / (slope + 1.5);
  }`,
];
