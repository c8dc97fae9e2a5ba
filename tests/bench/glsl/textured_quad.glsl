// The twin of examples/textured_quad.choir.
#ifdef VERTEX
layout(location = 0) in vec3 position;
layout(location = 1) in vec2 place;
out vec2 uv;
out vec2 on_wall;

void main() {
    set_position(vec4(position, 1.0));
    uv = place;
    on_wall = position.xy;
}
#else
layout(std140, binding = PUSH) uniform Push { vec3 lamp; float power; };
layout(binding = 0) uniform sampler2D planks;
in vec2 uv;
in vec2 on_wall;
out vec4 color;

void main() {
    vec3 way = lamp - vec3(on_wall, 0.0);
    float distance2 = dot(way, way);
    float light = lamp.z / sqrt(distance2) * (power / distance2) + 0.2;
    vec4 texel = texture(planks, uv);
    color = vec4(texel.rgb * light, texel.a);
}
#endif
