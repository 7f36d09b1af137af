// SPDX-License-Identifier: GPL-2.0
/* The DRM card, for its files engine/NAME/{name,class,instance}. Its nodes cannot be opened. */

#include <drm/drm_device.h>
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <linux/slab.h>

#include "model.h"

struct engine_files {
	const struct engine *engine;
	struct kobj_attribute name, class, instance;
	struct attribute *attrs[4];
	struct attribute_group group;
};

struct card {
	struct drm_device *drm;
	struct kobject *directory;
	unsigned int nr_engines;
	struct engine_files files[MAX_ENGINES];
};

static const struct drm_driver card_driver = {
	.driver_features = DRIVER_RENDER,
	.name = "i915",
	.desc = "A stand-in for i915",
};

#define ENGINE_OF(attr, member)	(container_of(attr, struct engine_files, member)->engine)

static ssize_t name_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", ENGINE_OF(attr, name)->name);
}

static ssize_t class_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", ENGINE_OF(attr, class)->class);
}

static ssize_t instance_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", ENGINE_OF(attr, instance)->instance);
}

static int add_engine(struct card *card, const struct engine *engine)
{
	struct engine_files *files = &card->files[card->nr_engines];
	int err;

	*files = (struct engine_files) {
		.engine = engine,
		.name = __ATTR_RO(name),
		.class = __ATTR_RO(class),
		.instance = __ATTR_RO(instance),
		.attrs = { &files->name.attr, &files->class.attr, &files->instance.attr },
		.group = { .name = engine->name, .attrs = files->attrs },
	};
	for (int i = 0; files->attrs[i]; i++)
		sysfs_attr_init(files->attrs[i]);

	err = sysfs_create_group(card->directory, &files->group);
	card->nr_engines += !err;
	return err;
}

static struct drm_device *add_drm(struct device *parent)
{
	struct drm_device *drm = drm_dev_alloc(&card_driver, parent);
	int err;

	if (IS_ERR(drm))
		return drm;

	err = drm_dev_register(drm, 0);
	if (err) {
		drm_dev_put(drm);
		return ERR_PTR(err);
	}
	return drm;
}

struct card *card_add(struct gpu *gpu, struct device *parent)
{
	struct card *card = devm_kzalloc(parent, sizeof(*card), GFP_KERNEL);
	int err;

	if (!card)
		return ERR_PTR(-ENOMEM);

	card->drm = add_drm(parent);
	if (IS_ERR(card->drm))
		return ERR_CAST(card->drm);

	card->directory = kobject_create_and_add("engine", &card->drm->primary->kdev->kobj);
	err = card->directory ? 0 : -ENOMEM;
	for (int i = 0; i < gpu->nr_engines && !err; i++)
		err = add_engine(card, &gpu->engines[i]);
	if (err) {
		card_remove(card);
		return ERR_PTR(err);
	}
	return card;
}

void card_remove(struct card *card)
{
	while (card->nr_engines)
		sysfs_remove_group(card->directory, &card->files[--card->nr_engines].group);
	kobject_put(card->directory);
	drm_dev_unplug(card->drm);
	drm_dev_put(card->drm);
}
