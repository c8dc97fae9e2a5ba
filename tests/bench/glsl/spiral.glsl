// The twin of examples/spiral.choir.
#ifdef VERTEX
layout(location = 0) in vec2 position;
out vec2 point;

void main() {
    set_position(vec4(position, 0.0, 1.0));
    point = position;
}
#else
in vec2 point;
out vec4 color;

void main() {
    float wave = sin(log(dot(point, point)) * 6.0 + atan(point.y, point.x) * 7.0);
    float covered = clamp(wave / fwidthFine(wave) + 0.5, 0.0, 1.0);
    color = vec4(mix(vec3(0.98, 0.8, 0.4), vec3(0.07, 0.16, 0.36), covered), 1.0);
}
#endif
