// SPDX-License-Identifier: GPL-2.0
/*
 * usage: gl-passes FRAMES
 *
 * An OpenGL ES program that draws a heavy and a light pass for each frame, off the screen. It is
 * built as programs are shipped, with no frame pointers. As it enters a pass, and as it leaves
 * one, it prints the monotonic time and the name of the function that it will be in.
 */

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES2/gl2.h>
#include <stdio.h>

#include "racing.h"

#define SIZE	512

/* The compiler is to leave the function a frame and a name of its own. */
#define __separate	__attribute((noipa))

static const char vertex_source[] =
	"attribute vec2 corner;\n"
	"void main() { gl_Position = vec4(corner, 0.0, 1.0); }\n";

static const char fragment_source[] =
	"precision highp float;\n"
	"void main() {\n"
	"	vec2 wave = gl_FragCoord.xy;\n"
	"	for (int i = 0; i < 16; i++)\n"
	"		wave = sin(wave.yx * 1.7) + cos(wave);\n"
	"	gl_FragColor = vec4(wave, 0.0, 0.5);\n"
	"}\n";

static void announce(const char *function)
{
	printf("%llu %s\n", now_ns(), function);
}

static void make_context(void)
{
	static const EGLint version[] = { EGL_CONTEXT_CLIENT_VERSION, 2, EGL_NONE };
	EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
	EGLContext context;

	if (!eglInitialize(display, NULL, NULL))
		errx(1, "cannot start EGL");
	context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
	if (!context || !eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context))
		errx(1, "cannot make a context");
}

static void add_shader(GLuint program, GLenum kind, const char *source)
{
	GLuint shader = glCreateShader(kind);

	glShaderSource(shader, 1, &source, NULL);
	glCompileShader(shader);
	glAttachShader(program, shader);
}

static __separate void draw_layers(int count)
{
	while (count--)
		glDrawArrays(GL_TRIANGLES, 0, 3);
	glFinish();
	if (glGetError())
		errx(1, "cannot draw");
}

static __separate void load_scene(void)
{
	static const GLfloat corners[] = { -1, -1, 3, -1, -1, 3 };
	GLuint program = glCreateProgram(), texture, framebuffer;

	glGenTextures(1, &texture);
	glBindTexture(GL_TEXTURE_2D, texture);
	glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, SIZE, SIZE, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
	glGenFramebuffers(1, &framebuffer);
	glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
	glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
	glViewport(0, 0, SIZE, SIZE);
	/* Without blending, a layer that is drawn over need not be drawn. */
	glEnable(GL_BLEND);
	glBlendFunc(GL_SRC_ALPHA, GL_ONE_MINUS_SRC_ALPHA);

	add_shader(program, GL_VERTEX_SHADER, vertex_source);
	add_shader(program, GL_FRAGMENT_SHADER, fragment_source);
	glBindAttribLocation(program, 0, "corner");
	glLinkProgram(program);
	glUseProgram(program);
	glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, 0, corners);
	glEnableVertexAttribArray(0);
	draw_layers(1);
	announce("main");
}

static __separate void heavy_pass(void)
{
	announce(__func__);
	draw_layers(6);
	announce("main");
}

static __separate void light_pass(void)
{
	announce(__func__);
	draw_layers(1);
	announce("main");
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: gl-passes FRAMES");
	make_context();
	load_scene();
	for (unsigned long long frames = parse_number(argv[1]); frames; frames--) {
		heavy_pass();
		light_pass();
	}
	return 0;
}
