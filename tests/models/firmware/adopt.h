/* SPDX-License-Identifier: GPL-2.0 */
/* Lets a test give files to another model's device. */
#ifndef MODEL_FIRMWARE_ADOPT_H
#define MODEL_FIRMWARE_ADOPT_H

struct device;

int firmware_adopt(struct device *dev);
void firmware_abandon(struct device *dev);

#endif
